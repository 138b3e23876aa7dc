# A plain question gets a read-only answer in its thread.
name: ask
report: reply
superseded: ignore
steps:
  - {id: answer, uses: answer-question}
