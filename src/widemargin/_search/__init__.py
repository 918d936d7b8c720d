"""Cross-validated search. Each module uses only those listed after it.

estimator    PathSearchCV: scikit-learn's interface
summary      the text of ``summary()`` and of the warnings
rule         which candidates to try when there is no grid
evaluation   every candidate on every fold, here or on a cluster
crew         one machine's threads, and the order that lets fits share work
trial        one candidate on one fold
gram         kernel matrices that several fits share
scales       the size and spread of the features
folds        what the machine sees of one split
candidates   parameters applied to a machine or a Pipeline
"""
