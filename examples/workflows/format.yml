# No agent and no cost. Put your own formatter in `run`.
name: Format
description: Formats each change as it is opened or pushed to.
on: {events: [opened, pushed]}

steps:
  - id: format
    name: Format the code
    run: ruff format .
  - id: push
    uses: push
    next: {nothing: done, withheld: failed}
