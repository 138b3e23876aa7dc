# Turns the latest task list into one commit for each task, on top of the run's draft. Pushes nothing.
name: implement-tasks
steps:
  - {id: work, uses: work-on-tasks, max_visits: 10000, next: {more: work, finished: done, blocked: failed}}
