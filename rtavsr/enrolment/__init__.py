"""Recording a person's own takes, for `rtavsr adapt` and `rtavsr train`."""
