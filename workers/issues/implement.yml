# From an issue to a change that people can review. `conclude-issue` ends it when one of them merges or closes.
name: implement
report: report-issue
superseded: ignore
long: true
steps:
  - {id: take, uses: take-issue, next: {taken: done}}
  - id: place
    uses: find-place
    next: {child: siblings, split: children, published: watch, unvalidated: resume, amended: ready}
  - {id: decomposing, uses: begin-stage, with: {stage: decomposing}, max_visits: 20}
  - {id: decompose, uses: decompose-issue, next: {single: ready, split: split, unclear: listen}}
  - {id: listen, uses: await-answer, next: {before: decomposing, midway: implementing}}

  - {id: split, uses: open-children, next: {pretended: done}}
  - {id: children, uses: await-children, next: done}
  - {id: siblings, uses: await-siblings}

  - {id: ready, uses: enter-stage, with: {stage: ready}}
  - {id: implementing, uses: begin-stage, with: {stage: implementing}, max_visits: 20}
  - {id: task, uses: brief-implementer}
  - {id: implement, include: implement-tasks, next: {done: validating, failed: blocker}}
  - {id: blocker, uses: put-blocker, next: listen}

  - {id: resume, uses: begin-stage, with: {stage: validating}}
  - {id: validating, uses: enter-stage, with: {stage: validating}, max_visits: 100}
  - {id: rules, uses: brief-reviewer}
  - {id: review, include: review-loop, next: document}
  - {id: document, uses: document-change, next: {unchanged: publish}}
  - {id: reverify, uses: verify-draft, next: {clean: publish, blocked: undocument, failing: undocument}}
  - {id: undocument, uses: drop-documents}
  - {id: publish, uses: publish-change, next: {moved: validating, overtaken: implementing, withheld: failed}}
  - {id: judge, uses: judge-change, next: {again: again, moved: validating}}
  - {id: watch, uses: watch-change, next: validating}
  - {id: again, uses: enter-stage, with: {stage: validating}, max_visits: 100, next: review}
