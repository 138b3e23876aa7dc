# `fix` from the command line, whose summary goes to the terminal and not to the change.
name: fix-here
superseded: restart
steps:
  - {id: fix, include: fix, next: {failed: failed}}
