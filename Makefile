.DEFAULT_GOAL := help
.DELETE_ON_ERROR:

VENV := .tools/venv
export PATH := $(abspath .tools/node/bin):$(PATH)
SEEDS ?= 100
FIRST_SEED ?= 1

# Whatever the shell has been set up for, these targets reach nothing but this machine.
LOCAL_TARGETS := demo console test test-rust test-python test-web test-infra test-stack lint-infra simulate break-rules bench bench-ingest bench-pipeline bench-relay bench-reading bench-serve
$(LOCAL_TARGETS): export AWS_EC2_METADATA_DISABLED := true
$(LOCAL_TARGETS): export AWS_ACCESS_KEY_ID := local
$(LOCAL_TARGETS): export AWS_SECRET_ACCESS_KEY := local
$(LOCAL_TARGETS): export AWS_REGION := us-east-1
$(LOCAL_TARGETS): export AWS_ENDPOINT_URL := http://127.0.0.1:9
$(LOCAL_TARGETS): export LISTINGSAPI_BASE_URL := http://127.0.0.1:9

.PHONY: help demo console install test test-rust test-python test-web lint lint-rust lint-python lint-console simulate break-rules bench

help: ## List these targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | awk -F ':.*## ' '{ printf "  %-15s %s\n", $$1, $$2 }'

# `--workspace` keeps the features, and so the build, the same as for the tests.
demo: ## Watch lost webhooks being recovered over a simulated day; needs only Rust
	cargo build --workspace --locked --bin listings-mirror
	"$${CARGO_TARGET_DIR:-target}/debug/listings-mirror" demo

console: ## Open the console of a simulated account with a month of history; needs only Rust
	cargo build --workspace --locked --bin listings-mirror
	"$${CARGO_TARGET_DIR:-target}/debug/listings-mirror" demo --console

install: ## Install the listings-mirror command
	cargo install --locked --path tools/cli

# The suites that follow Rust's each keep about one core busy, so two run at a time.
test: ## Run every linter and test. On Debian and Ubuntu, it first installs what they need
	tools/prerequisites.sh
	$(MAKE) lint test-rust
	$(MAKE) --jobs=2 --output-sync test-stack test-web test-python test-infra

test-rust: ## Run the Rust tests, with a few dozen simulated seeds
	cargo test --workspace --locked

test-python: $(VENV)/.installed ## Drive the simulator with the vendor's SDK, read workbooks, and run the website example
	cargo build --workspace --locked --bins
	$(VENV)/bin/pytest tools/simulator/tests tools/cli/tests examples

test-web: $(VENV)/.installed infra/node_modules/.installed ## Test the console in Chromium, and the API with Schemathesis and the example client
	cargo build --workspace --locked --bins
	$(VENV)/bin/pytest tests/web

lint: lint-rust lint-python lint-console lint-infra lint-bench ## Run every formatter check, linter and type checker

lint-rust:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

lint-python: $(VENV)/.installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --strict --ignore-missing-imports examples/website_reviews.py examples/follow_reviews.py infra/scripts tests/simulation

# The script is served as it is written, so Node is needed only to check it.
lint-console: infra/node_modules/.installed
	cd shared/web/assets && ../../../infra/node_modules/.bin/eslint --max-warnings 0 --config ../../../infra/eslint.console.mjs .
	infra/node_modules/.bin/tsc --noEmit --allowJs --checkJs --strict --target es2023 --module es2022 \
		--moduleDetection force --lib es2023,dom,dom.iterable shared/web/assets/console.js

simulate: ## Check the promises under random faults: SEEDS=100 FIRST_SEED=1 [TRACE=1] [RECEIVER=1]
	cargo run --locked --profile simulation -p mirror-simulation -- \
		--seeds $(SEEDS) --first-seed $(FIRST_SEED) $(if $(TRACE),--trace) $(if $(RECEIVER),--receiver)

break-rules: ## Break each rule and promise in a scratch copy, and see the simulation fail
	python3 tests/simulation/break_rules.py

bench: bench-ingest bench-pipeline bench-relay bench-reading bench-serve ## Run every benchmark of docs/performance.md

$(VENV)/.installed: tools/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@

include infra/infra.mk bench/ingest/bench.mk bench/pipeline/bench.mk
