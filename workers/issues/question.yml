# The question label: a read-only answer, and one to each follow-up, until the issue is closed.
name: question
report: report-issue
superseded: ignore
steps:
  - {id: take, uses: take-issue, next: {taken: done}}
  - {id: begin, uses: begin-stage, with: {stage: question}, max_visits: 100}
  - {id: answer, uses: answer-issue}
  - {id: listen, uses: await-follow-up, next: {asked: begin, over: done}}
