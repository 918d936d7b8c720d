"""Tune a linear SVM on iris. Only the import of LinearSVC differs from a scikit-learn program."""

from scipy.stats import uniform
from sklearn.datasets import load_iris
from sklearn.metrics import accuracy_score, precision_score
from sklearn.model_selection import RandomizedSearchCV
from sklearn.preprocessing import LabelEncoder, StandardScaler

from widemargin import LinearSVC

iris = load_iris()
X = StandardScaler().fit_transform(iris.data)
y = LabelEncoder().fit_transform(iris.target_names[iris.target])

search = RandomizedSearchCV(
    LinearSVC(loss="hinge", dual=True), {"C": uniform(0, 10)}, cv=3, n_iter=20, random_state=0
)
predictions = search.fit(X, y).predict(X)

print(f"best C           {search.best_params_['C']:.4f}")
print(f"accuracy         {accuracy_score(y, predictions):.5f}")
print(f"micro precision  {precision_score(y, predictions, average='micro'):.5f}")
