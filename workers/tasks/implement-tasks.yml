# Turns the latest task list into one commit for each task, on top of the run's draft. Pushes nothing.
name: implement-tasks
steps:
  - {id: assign, uses: assign-tasks, max_visits: 10000, next: {assigned: work, finished: done}}
  - id: work
    each: Assignment
    concurrency: 4
    steps:
      - {id: task, uses: implement-task}
    next: commit
  - {id: commit, uses: commit-tasks, next: {committed: assign, blocked: failed}}
