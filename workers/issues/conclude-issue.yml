# A person has merged or closed. Whatever the issue's run was waiting for, it ends here.
name: conclude-issue
superseded: ignore
steps:
  - {id: conclude, uses: conclude-issue}
