"""Cross-validated search. Each module uses only those listed after it.

estimator       PathSearchCV: scikit-learn's interface
summary         the text of ``summary()`` and of the warnings
refit           the chosen candidate's fit, within the time limit
sampling        how many rows a search without a grid can afford
auto_grid       which candidates to try when there is no grid
evaluation      every candidate on every fold, here or on a cluster
scheduler       one computer's threads
sharing         which fits gain by a shared block of kernel values
joint           many folds of a candidate at once, without an estimator for each
metrics         their scores
trial           one candidate on one fold
scales          the size and spread of the features
folds           what the machine sees of one split
candidates      parameters applied to a machine, which may stand in Pipelines and wrappers
sklearn_compat  scikit-learn's private names
"""
