"""The domains that ship with TensorBro. The timetable is invented."""
