format: jb-book
root: lessons/welcome
parts:
  - caption: Part 1. The pool
    chapters:
      - glob: lessons/0[0-6]-*
      - glob: lessons/labs/a-*
  - caption: Part 2. The database
    chapters:
      - glob: lessons/0[7-9]-*
      - glob: lessons/labs/[b-e]-*
  - caption: Part 3. Bounding the wait
    chapters:
      - glob: lessons/1[0-2]-*
      - glob: lessons/labs/f-*
  - caption: Part 4. The network
    chapters:
      - glob: lessons/1[3-5]-*
      - glob: lessons/labs/[g-i]-*
  - caption: Part 5. On call
    chapters:
      - glob: lessons/16-*
      - glob: lessons/labs/j-*
      - glob: lessons/1[7-9]-*
  - caption: Look it up
    chapters:
      - file: lessons/calculator
      - file: lessons/summary
      - file: lessons/errors
      - file: lessons/pool-options
      - file: lessons/glossary
  - caption: For instructors
    chapters:
      - file: lessons/guides/routes
        sections:
          - glob: lessons/guides/[0-9][0-9]-*
          - glob: lessons/guides/[a-z]-*
