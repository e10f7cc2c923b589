"""The boosting loop and its parts."""
