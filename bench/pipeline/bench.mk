# Included by the root Makefile, so paths start at the repository's root.

BENCH_PARTS ?= calls recovery event-cost monthly-cost web-cost scale accounts
# Holds the tables, up to 8 GB. In memory, so that the disk's speed is not what is measured.
BENCH_TMPDIR ?= /dev/shm

.PHONY: bench-pipeline bench-relay bench-reading bench-serve bench-binaries

# Only `scale` and `accounts` run the built functions.
bench-pipeline: $(if $(filter scale% accounts,$(BENCH_PARTS)),$(built_code)) ## Count REST calls, delays and costs, and run the functions at scale (Linux)
	TMPDIR=$(BENCH_TMPDIR) cargo run --release --locked -p mirror-bench -- --code-dir "$(code_dir)" $(BENCH_PARTS)

RELAY_PARTS ?= relay-rate relay-slow relay-single relay-alerts relay-backlog relay-outage relay-cost
# `dev` shares its build with the tests, but is not optimised.
BENCH_PROFILE ?= release
profile_dir := $(or $(CARGO_TARGET_DIR),target)/$(patsubst dev,debug,$(BENCH_PROFILE))

bench_built := TMPDIR=$(BENCH_TMPDIR) "$(profile_dir)/bench-pipeline" --cli "$(profile_dir)/listings-mirror"

bench-binaries:
	cargo build --workspace --locked --profile $(BENCH_PROFILE) --bin listings-mirror --bin bench-pipeline

# On the disk, since nothing is acknowledged before it is there.
bench-relay: bench-binaries ## Time delivery and alerts, and count what an outage and the feed cost (Linux)
	TMPDIR="$(profile_dir)" "$(profile_dir)/bench-pipeline" --cli "$(profile_dir)/listings-mirror" $(RELAY_PARTS)

STORES ?= 100,1000
# A scratch database, whose tables are overwritten.
BENCH_POSTGRES ?=

bench-reading: bench-binaries ## Time the API, the console and the SQL export: STORES=100,1000 (Linux)
	$(bench_built) --stores $(STORES) $(if $(BENCH_POSTGRES),--postgres "$(BENCH_POSTGRES)") reading

# On the disk, since waiting for it is part of what is measured.
bench-serve: bench-binaries ## Time how fast serve applies webhooks (Linux)
	TMPDIR="$(profile_dir)" "$(profile_dir)/bench-pipeline" --cli "$(profile_dir)/listings-mirror" throughput
