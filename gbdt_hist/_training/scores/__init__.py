"""scikit-learn's common scores, computed from the raw scores that a fit keeps up to date.

scikit-learn checks its input on every call, which takes longer than a round. Each module here gives
a scorer for a name, or None where scikit-learn's own must decide what the score is, or refuse it.
"""
