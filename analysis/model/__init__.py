"""The one statistical model: log value = level + the night's shared effect + heavy-tailed noise.

Read `noise`, `shift` and `tails` first. `changes` finds the levels of a series with them, and
`siblings` what several series show together. `docs/model.md` has a worked example.
"""
