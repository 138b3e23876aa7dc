# Says one thing, given as its input, to whoever made a request.
name: answer
superseded: ignore
steps:
  - {id: answer, uses: reply}
