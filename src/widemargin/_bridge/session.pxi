# Training a kernel machine: its models, its sigmoids and the scores of its folds.

cdef extern from "kernel/source.h" namespace "widemargin" nogil:
    SourceFactory skipping_sources "widemargin::make_skipping_source"


cdef extern from "train/session.h" namespace "widemargin" nogil:
    cdef cppclass Output:
        const double* weights
        const double* targets
        const int32_t* labels
        const double* class_weights

    cdef cppclass TrainingSet:
        Matrix data
        vector[Output] outputs
        cpp_bool has_folds
        Index classes

    cdef cppclass KernelProblem "widemargin::Problem":
        Index output
        Index positive
        Index negative

    cdef cppclass Request:
        Machine machine
        vector[KernelProblem] problems
        Matrix start
        Options options

    cdef cppclass CoreSession "widemargin::Session":
        CoreSession(
            TrainingSet, const Kernel&, const Machine&, Index, Team&, SourceFactory
        ) except +


cdef extern from "train/train.h" namespace "widemargin" nogil:
    cdef cppclass Array[T]:
        T* data()
        size_t size()

    cdef cppclass Trained:
        Array[Index] support
        vector[int32_t] n_support
        vector[Index] row_start
        Array[Index] vectors
        Array[double] coefficients
        vector[Index] weight_start
        vector[Index] columns
        vector[double] weights
        vector[double] intercepts
        vector[Report] reports
        Counters counters

    Trained train_kernel "widemargin::train"(CoreSession&, const Request&, Team&) except +


cdef extern from "train/held_out.h" namespace "widemargin" nogil:
    cdef cppclass Calibrated:
        vector[Sigmoid] sigmoids
        vector[Report] reports

    Calibrated calibrate(CoreSession&, const Request&, const int32_t*, Team&) except +


cdef extern from "train/folds.h" namespace "widemargin" nogil:
    cdef cppclass Folds:
        Index count
        const double* weights
        const Index* scored
        const Index* starts
        const double* class_weights
        cpp_bool scales_gamma
        cpp_bool only_winners

    cdef cppclass FoldScores:
        vector[double] scores
        vector[Report] reports
        vector[Index] n_support

    FoldScores score_folds(CoreSession&, const Request&, const Folds&, Team&) except +


cdef class Session(Pins):
    """For one thread at a time. `data` is a matrix, or a function of two lists of rows."""

    cdef unique_ptr[CoreSession] core
    cdef object function
    cdef Sources sources
    cdef Call call  # the one under way
    cdef Index rows, columns, outputs, classes
    cdef readonly object kernel

    def __init__(self, kernel, data, tasks, settings, context, Sources sources=None):
        cdef Kernel formula = as_kernel(kernel)
        cdef Machine machine = as_machine(settings.machine)
        cdef Index cache_bytes = settings.options.cache_bytes
        cdef TrainingSet examples
        self.kernel = kernel
        self.rows, self.outputs, self.classes = len(tasks[0].weights), len(tasks), tasks[0].classes
        if callable(data):
            formula.callback, formula.host = kernel_block, <void*>self
            self.function, data = data, self.rows
        examples.data, examples.classes = training_matrix(self, data), self.classes
        examples.has_folds, self.columns = settings.options.has_folds, examples.data.columns
        if examples.data.rows != self.rows:
            raise ValueError(f"Expected {self.rows} rows, but got {examples.data.rows}.")
        for task in tasks:
            examples.outputs.push_back(self.as_output(task))
        cdef SourceFactory factory = cpu_sources
        if settings.options.overrides.skipping:
            factory = skipping_sources
        if sources is not None:
            self.sources, factory = sources, sources.factory
        cdef Call call = self.new_call(context)
        with call, nogil:
            self.core.reset(
                new CoreSession(
                    examples, formula, machine, cache_bytes, dereference(call.team), factory
                )
            )

    cdef Call new_call(self, context):
        self.call = Call(context)
        if self.sources is not None:
            self.sources.call = self.call
        return self.call

    cdef Output as_output(self, task) except *:
        cdef Output output
        output.weights = self.floats(task.weights, self.rows)
        if self.classes > 0:
            output.labels = <const int32_t*>self.pointer(task.targets, INT32, self.rows)
            output.class_weights = self.floats(task.class_weights, self.classes)
        elif task.targets is not None:
            output.targets = self.floats(task.targets, self.rows)
        return output

    cdef Call begin(self, Request& request, settings, problems, start, context):
        cdef Call call = self.new_call(context)
        cdef Index k, count = len(problems.output)
        cdef const Index* output = <const Index*>call.pointer(problems.output, INDEX, count)
        cdef const Index* positive = <const Index*>call.pointer(problems.positive, INDEX, count)
        cdef const Index* negative = <const Index*>call.pointer(problems.negative, INDEX, count)
        request.problems.resize(count)
        for k in range(count):
            request.problems[k].output = output[k]
            request.problems[k].positive = positive[k]
            request.problems[k].negative = negative[k]
        request.machine = as_machine(settings.machine)
        request.options = as_options(settings.options)
        if start is not None:
            request.start = call.matrix(start)
            if request.start.rows != count:
                raise ValueError(f"Expected a start for {count} problems.")
        return call

    def train(self, settings, problems, start, context):
        cdef Request request
        cdef Call call = self.begin(request, settings, problems, start, context)
        cdef Trained trained
        with call, nogil:
            trained = train_kernel(dereference(self.core), request, dereference(call.team))
        entries = trained.vectors.size()
        support = copy_out(trained.support.data(), trained.support.size(), INDEX)
        return {
            "support": support.astype(INT32) if self.rows < 2**31 else support,
            "n_support": copy_out(trained.n_support.data(), trained.n_support.size(), INT32),
            "coefficients": (
                copy_out(trained.coefficients.data(), entries, FLOAT64),
                copy_out(trained.vectors.data(), entries, INDEX),
                copy_out(trained.row_start.data(), trained.row_start.size(), INDEX),
                (trained.intercepts.size(), trained.support.size()),
            ),
            "weights": None if trained.weights.empty() else (
                copy_out(trained.weights.data(), trained.weights.size(), FLOAT64),
                copy_out(trained.columns.data(), trained.columns.size(), INDEX),
                copy_out(trained.weight_start.data(), trained.weight_start.size(), INDEX),
                (trained.intercepts.size(), self.columns),
            ),
            "intercepts": copy_out(trained.intercepts.data(), trained.intercepts.size(), FLOAT64),
            "reports": as_reports(trained.reports),
            "counters": trained.counters,
        }

    def calibrate(self, settings, problems, start, fold_of, context):
        cdef Request request
        cdef Call call = self.begin(request, settings, problems, start, context)
        request.options.checkpoints = NULL
        cdef const void* assigned = call.pointer(fold_of, INT32, self.outputs * self.rows)
        cdef Calibrated found
        with call, nogil:
            found = calibrate(
                dereference(self.core), request, <const int32_t*>assigned, dereference(call.team)
            )
        return (*as_sigmoids(found.sigmoids), as_reports(found.reports))

    def score_folds(self, settings, problems, start, folds, context):
        cdef Request request
        cdef Call call = self.begin(request, settings, problems, start, context)
        request.options.checkpoints = NULL
        cdef Folds listed
        listed.count, listed.only_winners = len(folds.scored), folds.only_winners
        listed.weights = call.floats(folds.weights, listed.count * self.rows)
        starts = np.cumsum([0, *map(len, folds.scored)])
        listed.starts = <const Index*>call.pointer(starts, INDEX, listed.count + 1)
        rows = np.concatenate(folds.scored)
        listed.scored = <const Index*>call.pointer(rows, INDEX, len(rows))
        listed.scales_gamma = folds.scales_gamma
        if folds.class_weights is not None and self.classes > 0:
            listed.class_weights = call.floats(folds.class_weights, listed.count * self.classes)
        cdef FoldScores found
        with call, nogil:
            found = score_folds(dereference(self.core), request, listed, dereference(call.team))
        shape = -1, request.problems.size()
        return (
            copy_out(found.scores.data(), found.scores.size(), FLOAT64).reshape(shape),
            as_reports(found.reports).reshape(-1, 1),
            copy_out(found.n_support.data(), found.n_support.size(), INDEX),
        )


cdef cpp_bool kernel_block(
    void* host,
    const Index* left,
    Index left_count,
    const Index* right,
    Index right_count,
    double* out,
) noexcept with gil:
    cdef ExitGuard guard
    guard.hold()
    cdef Session session = <Session>host
    try:
        block = session.function(
            copy_out(left, left_count, INDEX), copy_out(right, right_count, INDEX)
        )
        pins = Pins()
        size = left_count * right_count
        memcpy(out, pins.floats(block, size), size * sizeof(double))
    except BaseException as error:
        session.call.fail(error)
        return False
    return True
