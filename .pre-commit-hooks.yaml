- id: rewardlang-check
  name: rewardlang check
  description: Report the errors and warnings in each spec.
  entry: rewardlang check
  language: python
  files: \.reward$
- id: rewardlang-fmt
  name: rewardlang fmt
  description: Give specs one spacing and indentation.
  entry: rewardlang fmt
  language: python
  files: \.reward$
