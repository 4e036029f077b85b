"""The HTML report, the review lists and explanation sheets."""
