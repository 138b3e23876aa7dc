# The discussion label: options and dialogue, then a change that holds only the plan.
name: discussion
report: report-issue
superseded: ignore
long: true
steps:
  - {id: take, uses: take-issue, next: {taken: done}}
  - {id: begin, uses: begin-stage, with: {stage: discussion}, max_visits: 100}
  - {id: discuss, uses: discuss-issue, next: {confirmed: plan}}
  - {id: listen, uses: await-confirmation, next: {replied: begin, confirmed: plan, over: done}}
  - {id: plan, uses: write-plan}
  - {id: publish, uses: open-change, next: {withheld: failed, nothing: failed}}
  - {id: wait, uses: await-plan}
