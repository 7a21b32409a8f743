export const HELP = `Usage: latchwork COMMAND [OPTIONS]

Commands:
  list [PATTERN]            Show held locks and all other objects. PATTERN is a Redis glob
    --watch                   Redraw every second, longest waits first
  inspect NAME              Show who holds it, what that holder waits for, and who waits
  unlock NAME               Break a lock, after showing its holder and asking
    -y, --yes                 Do not ask
  clear NAME                Forget the last run of a job, so that it can run again
    -y, --yes                 Do not ask
  run NAME -- COMMAND...    Run COMMAND, without a shell, while holding the lock
    --wait DURATION           Give up after this long (default: wait for ever)
    --once-within DURATION    Skip if a run is going, or started within this time.
                              With --wait, skip only for a run that succeeded
    --lease DURATION          How long the lock outlives a crash (default: 30s)
    --kill-after DURATION     Time from SIGTERM to SIGKILL when COMMAND must stop (default: 2s)

Options:
  --url URL                 redis://, valkey://, rediss:// or valkeys:// (TLS), or a socket's path
                            (default: $REDIS_URL, else redis://127.0.0.1:6379)
  --cluster                 URL is one node of a Redis Cluster
  --sentinel MASTER_NAME    URL is a sentinel that watches MASTER_NAME
  --tls-servername NAME     The name on the servers' certificates (default: URL's host)
  --key-prefix PREFIX       The keyPrefix of the application's client
  --timeout DURATION        How long to try an unreachable Redis (default: 10s)
  --json                    Print JSON
  -h, --help                Show this text
  --version                 Show the version

A DURATION is 0 or has a unit: 500ms, 30s, 5m, 1h.

Exit codes:
  0   done, or skipped by --once-within    69  Redis is unreachable or refused
  1   not locked, or no run on record      70  unexpected error
  2   not confirmed                        75  --wait ran out
  64  bad usage                            76  lock lost, COMMAND stopped
  65  the key is something else            78  run would wait for itself
  126, 127  COMMAND cannot run, not found
  Otherwise run exits as COMMAND did: with its code, or 128 + the signal.
`;
