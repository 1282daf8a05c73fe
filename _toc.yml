# The order of the course. A notebook's line ends with its title and its question, for the welcome page.
# After a change, `poollab refresh NOTEBOOK` rewrites that page's tables and the "Next" links.
format: jb-book
root: lessons/welcome
parts:
  - caption: Part 1. The pool
    chapters:
      - file: lessons/00-async-primer  # 00 Just enough asyncio | What does `await` do? Skip it if you know.
      - file: lessons/01-opening-cost  # 01 The cost of opening | Why not open a connection for each query?
      - file: lessons/02-pool-and-queue  # 02 Build a pool | Who gets the next free connection?
      - file: lessons/03-sizing  # 03 Sizing | If five are busy on average, are five enough?
      - file: lessons/04-saturation  # 04 When the pool is full | How can a service be flat out and answer nobody?
      - file: lessons/05-session-state  # 05 Session state | What did the last borrower leave behind?
      - file: lessons/06-connection-lifecycle  # 06 The life of a connection | When should one be opened, checked and retired?
      - file: lessons/labs/a-pooled-service  # Lab a: a pooled service | Does it all hold over real sockets?
  - caption: Part 2. The database
    chapters:
      - file: lessons/07-bigger-is-slower  # 07 Bigger can be slower | Where does the wait go when you enlarge the pool?
      - file: lessons/08-fleets-and-shards  # 08 Many pools, one database | How many connections does a whole fleet open?
      - file: lessons/09-pooling-proxies  # 09 A pool in the middle | When do you need a proxy, and what does it break?
      - file: lessons/labs/b-postgresql  # Lab b: PostgreSQL | Can a pool of five really beat a huge one?
      - file: lessons/labs/c-pgbouncer  # Lab c: PgBouncer | Who else sees your `SET`?
      - file: lessons/labs/d-replicas-and-shards  # Lab d: replicas and shards | Why can't you read what you just wrote?
      - file: lessons/labs/e-other-pools-and-servers  # Lab e: other pools and servers | What does the pool that you use at work do?
  - caption: Part 3. Bounding the wait
    chapters:
      - file: lessons/10-timeouts-and-deadlines  # 10 Timeouts and deadlines | Who is still waiting for this answer?
      - file: lessons/11-limits-and-shedding  # 11 Limits and shedding | How does one batch job starve everyone else?
      - file: lessons/12-retries  # 12 Retries | Why does an outage outlast its cause?
      - file: lessons/labs/f-deadlines  # Lab f: deadlines | How do you stop work three services away?
  - caption: Part 4. The network
    chapters:
      - file: lessons/13-handshakes-and-keep-alive  # 13 Handshakes and keep-alive | What happens before the first byte?
      - file: lessons/14-http-versions  # 14 Three versions of HTTP | Who waits when a packet is lost?
      - file: lessons/15-descriptors-and-shutdown  # 15 Descriptors and shutdown | How does a process leave without dropping a request?
      - file: lessons/labs/g-keep-alive  # Lab g: keep-alive | Where does the occasional Bad Gateway come from?
      - file: lessons/labs/h-http-versions  # Lab h: HTTP versions | Why does one backend get all the gRPC calls?
      - file: lessons/labs/i-rolling-deploy  # Lab i: a rolling deploy | Can you restart everything with nobody noticing?
  - caption: Part 5. On call
    chapters:
      - file: lessons/16-four-failures  # 16 One symptom, four failures | The pool is timing out. Which fault is it?
      - file: lessons/labs/j-four-failures  # Lab j: four failures, for real | What does each look like from inside PostgreSQL?
      - file: lessons/17-size-your-own-pool  # 17 Size your own pool | What size does your service's own traffic need?
      - file: lessons/18-on-call  # 18 On call | The alert has fired. What do you change?
      - file: lessons/19-design-review  # 19 The design review | Can you defend the whole design?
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
