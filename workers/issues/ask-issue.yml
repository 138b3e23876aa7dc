# A plain question on an issue gets one read-only answer.
name: ask-issue
report: reply
superseded: ignore
steps:
  - {id: answer, uses: answer-issue}
