# Carries one request through seven stages, with a person's decision after each, and opens a change.
name: pipeline
report: report-pipeline
superseded: ignore
long: true
steps:
  - {id: begin, uses: begin-pipeline}
  - {id: plan, uses: stage, with: {name: plan}, max_visits: 10}
  - {id: plan-gate, uses: stage-gate, next: {denied: plan}}
  - {id: test, uses: stage, with: {name: test}, max_visits: 10}
  - {id: test-gate, uses: stage-gate, next: {denied: test}}
  - {id: implement, uses: stage, with: {name: implement}, max_visits: 10}
  - {id: implement-gate, uses: stage-gate, next: {denied: implement}}
  - {id: review, uses: stage, with: {name: review}, max_visits: 10}
  - {id: review-gate, uses: stage-gate, next: {denied: review}}
  - {id: verify, uses: stage, with: {name: verify}, max_visits: 10}
  - {id: verify-gate, uses: stage-gate, next: {denied: verify}}
  - {id: remember, uses: stage, with: {name: remember}, max_visits: 10}
  - {id: remember-gate, uses: stage-gate, next: {denied: remember}}
  - {id: memorise, uses: memorise}
  - {id: improve, uses: stage, with: {name: improve}, max_visits: 10}
  - {id: improve-gate, uses: stage-gate, next: {denied: improve}}
  - {id: propose, uses: propose-pipeline, next: {nothing: end, no-forge: apply}}
  - {id: open, uses: open-change, next: end}
  - {id: end, uses: end-pipeline, next: {done: done, withheld: failed}}
  - {id: apply, uses: apply-to-folder}
