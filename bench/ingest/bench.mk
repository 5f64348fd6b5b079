# Included by the root Makefile, so paths start at the repository's root.

BENCH_ROUNDS ?= 15

BENCH_SOURCE := bench/ingest
BENCH_WORK := target/bench-ingest
BENCH_CARGO := --locked --manifest-path $(BENCH_SOURCE)/Cargo.toml --target-dir $(BENCH_WORK)
# What `cargo lambda build --release` adds, so that the other Rust functions are built as ingest is.
BENCH_AS_DEPLOYED := --config 'profile.release.lto="thin"' --config profile.release.codegen-units=1 \
	--config 'profile.release.panic="abort"' --config profile.release.strip=true
BENCH_VENV := .tools/bench-venv
BENCH_NODE := $(BENCH_SOURCE)/node
BENCH_PACKAGES := $(BENCH_VENV)/.installed $(BENCH_NODE)/node_modules/.package-lock.json

.PHONY: bench-ingest lint-bench

# One package at a time, so that the harness's features do not leak into the stock handler.
bench-ingest: $(built_code) $(BENCH_PACKAGES) ## Time ingest beside Node, Python and stock Rust (Linux)
	cargo build --release $(BENCH_CARGO) $(BENCH_AS_DEPLOYED) -p handlers
	cargo build --release $(BENCH_CARGO) -p harness
	$(BENCH_NODE)/node_modules/.bin/esbuild $(BENCH_NODE)/bootstrap.ts --bundle --minify \
		--platform=node --main-fields=module,main --log-level=warning --outfile=$(BENCH_WORK)/handler.cjs
	ln -sf "$(code_dir)/ingest/bootstrap" $(BENCH_WORK)/ingest
	ln -sf "$$(node -p process.execPath)" $(BENCH_WORK)/node
	$(BENCH_WORK)/release/harness $(BENCH_ROUNDS)

lint-bench: $(BENCH_PACKAGES) $(BENCH_VENV)/.linters ## Lint the ingest benchmark
	cargo fmt --check --manifest-path $(BENCH_SOURCE)/Cargo.toml -p handlers -p harness
	cargo clippy $(BENCH_CARGO) -p handlers -- -D warnings
	cargo clippy $(BENCH_CARGO) -p harness -- -D warnings
	cd $(BENCH_NODE) && node_modules/.bin/eslint --max-warnings 0 . && node_modules/.bin/tsc
	$(BENCH_VENV)/bin/ruff check --no-cache $(BENCH_SOURCE)/python
	$(BENCH_VENV)/bin/ruff format --no-cache --check $(BENCH_SOURCE)/python
	$(BENCH_VENV)/bin/mypy --strict --cache-dir $(BENCH_WORK)/mypy $(BENCH_SOURCE)/python

# Its own environment, with compiled bytecode, so that Python starts as fast as it can.
$(BENCH_VENV)/.installed: $(BENCH_SOURCE)/python/requirements.txt
	python3 -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/pip install --quiet --requirement $<
	touch $@

$(BENCH_VENV)/.linters: $(BENCH_SOURCE)/python/requirements-lint.txt $(BENCH_VENV)/.installed
	$(BENCH_VENV)/bin/pip install --quiet --requirement $<
	touch $@

$(BENCH_NODE)/node_modules/.package-lock.json: $(BENCH_NODE)/package-lock.json
	cd $(BENCH_NODE) && npm ci --ignore-scripts --no-audit --no-fund
