# Included by the root Makefile, so paths start at the repository's root.

BENCH_PARTS ?= calls event-cost monthly-cost scale
# Holds the tables, up to 8 GB. In memory, so that the disk's speed is not what is measured.
BENCH_TMPDIR ?= /dev/shm

.PHONY: bench-pipeline

bench-pipeline: $(built_code) ## Count REST calls and costs, and run the functions at scale (Linux)
	TMPDIR=$(BENCH_TMPDIR) cargo run --release --locked -p mirror-bench -- --code-dir "$(code_dir)" $(BENCH_PARTS)
