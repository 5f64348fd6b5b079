# Building and deploying the AWS stack; docs/aws.md is the manual.

STACK ?= listings-mirror
# A stack's settings are a file, so that an upgrade cannot forget one.
SETTINGS ?= $(wildcard infra/stacks/$(STACK).json)
# With CODE_DIR, `build` writes <dir>/<function>/bootstrap there, and the deploys use it without building.
CODE_DIR ?=
BUILD_FLAGS ?= --release
CDK_FLAGS ?=
# The settings that `deploy` may return to their defaults, with commas between. It is not taken from the environment.
RESET :=
DIST_DIR ?= dist
# With CLI, `dist` packs that build of the command.
CLI ?=

FUNCTIONS := ingest consumer reconciler publisher relay web
code_dir := $(abspath $(or $(CODE_DIR),target/lambda))
built_code := $(if $(CODE_DIR),,build)
node_modules := infra/node_modules/.installed
tsx := infra/node_modules/.bin/tsx
cdk := cd infra && CDK_DISABLE_CLI_TELEMETRY=true node_modules/.bin/cdk
cdk_context := -c "stack=$(STACK)" $(if $(SETTINGS),-c "settings=$(abspath $(SETTINGS))")
# cargo-lambda finds zig, its linker, through the venv's python.
cargo_lambda := env PATH="$(abspath $(VENV))/bin:$$PATH" cargo lambda
aws_access := $(VENV)/bin/python infra/scripts/aws_access.py
stack_output := $(VENV)/bin/python infra/scripts/stack_output.py
deployed_stack := $(VENV)/bin/python infra/scripts/deployed_stack.py
# The web function is capped only as far as the account's quota allows. This looks that up, if it matters.
set_reservable := reservable=; wants_cap=$$($(tsx) infra/bin/wants-web-cap.ts $(SETTINGS)); \
	if [ $$wants_cap = yes ]; then reservable=$$($(VENV)/bin/python infra/scripts/reservable_concurrency.py "$(STACK)-web"); fi

.PHONY: aws-access check-deploy build dist synth deploy deploy-code destroy lint-infra test-infra test-stack

$(node_modules): infra/package-lock.json
	cd infra && npm ci --ignore-scripts --no-audit --no-fund
	touch $@

aws-access: $(VENV)/.installed
	@$(aws_access)

check-deploy: aws-access $(node_modules)
	@set -e; $(set_reservable); deployed=$$($(deployed_stack) "$(STACK)"); printf '%s' "$$deployed" | \
	$(tsx) infra/bin/check-deploy.ts --stack="$(STACK)" --settings="$(SETTINGS)" --reservable="$$reservable" --reset="$(RESET)"

# A deploy that cannot sign in, or that would be refused, fails before the long build.
build: | $(if $(filter deploy-code,$(MAKECMDGOALS)),aws-access) $(if $(filter deploy,$(MAKECMDGOALS)),check-deploy)
build: $(VENV)/.installed $(node_modules) ## Build the functions for Lambda, into target/lambda
	architecture=$$($(tsx) infra/bin/build-flag.ts $(SETTINGS)) && \
	$(cargo_lambda) build $$architecture $(BUILD_FLAGS) --locked --lambda-dir "$(code_dir)" \
		$(foreach name,$(FUNCTIONS),--package $(name) --bin $(name))

dist: $(built_code) $(VENV)/.installed $(node_modules) ## Write the command, the bundles, the template and checksums to dist/
	$(if $(CLI),,cargo build --release --locked --package listings-mirror)
	$(VENV)/bin/python infra/scripts/dist.py "$(DIST_DIR)" "$(or $(CLI),$(or $(CARGO_TARGET_DIR),target)/release/listings-mirror)" \
		$(foreach name,$(FUNCTIONS),"$(code_dir)/$(name)/bootstrap")

synth: $(node_modules) ## Write the CloudFormation template to infra/cdk.out; needs no build and no AWS account
	$(cdk) synth --quiet $(cdk_context) $(if $(CODE_DIR),-c "code=$(code_dir)") $(CDK_FLAGS)

deploy: check-deploy $(built_code) $(VENV)/.installed $(node_modules) ## Create or upgrade the stack named STACK
	@echo "Settings: $(or $(SETTINGS),the defaults (there is no infra/stacks/$(STACK).json))"
	@# Bootstrap only an account that has never been: a customised bootstrap is not ours to update.
	@$(stack_output) CDKToolkit BucketName >/dev/null; status=$$?; \
	if [ $$status -eq 3 ]; then $(cdk) bootstrap $(cdk_context) $(CDK_FLAGS); else exit $$status; fi
	@set -e; $(set_reservable); \
	$(cdk) deploy $(cdk_context) -c "code=$(code_dir)" $${reservable:+-c "reservable=$$reservable"} $(CDK_FLAGS)
	@echo "For a new stack, go on with: listings-mirror setup --stack $(STACK)"

deploy-code: aws-access $(built_code) $(VENV)/.installed ## Replace only the functions' code, with cargo lambda deploy
	@# The names come from the stack: given one that does not exist, cargo lambda would create it.
	@# The relay goes first, so that a stack from before it is refused untouched.
	@set -e; for output in Relay Ingest Consumer Reconciler Publisher Web; do \
		function=$$($(stack_output) "$(STACK)" $${output}Function) || case $$?-$$output in \
			4-Web) echo "The setting web is off, so there is no web function to update."; continue;; \
			*) exit 1;; \
		esac; \
		$(aws_access) $(cargo_lambda) deploy --lambda-dir "$(code_dir)" --binary-name "$${function##*-}" \
			$${AWS_ENDPOINT_URL:+--endpoint-url "$$AWS_ENDPOINT_URL"} "$$function"; \
	done

destroy: $(VENV)/.installed $(node_modules) ## Delete the stack and its URL; the records and config tables stay
	@table=$$($(stack_output) "$(STACK)" RecordsTable) && echo "The records will stay, in the table $$table."
	@if table=$$($(stack_output) "$(STACK)" ConfigTable); then \
		echo "The destinations and their secrets will stay, in the table $$table."; fi
	@echo "Further accounts' secrets will stay, under listings-mirror/$(STACK)/ in Secrets Manager, if you have added any."
	$(cdk) destroy $(cdk_context) $(CDK_FLAGS)

lint-infra: $(VENV)/.installed $(node_modules) ## Run eslint, tsc, cdk-nag and cfn-lint on the stack
	cd infra && npm run --silent lint
	$(cdk) synth --quiet -c stack=plain --output cdk.out/lint
	$(cdk) synth --quiet -c stack=full -c settings=test/full-settings.json --output cdk.out/lint
	$(tsx) infra/bin/template.ts x86_64 $(foreach name,$(FUNCTIONS),$(name)=$(name).zip) >infra/cdk.out/lint/portable.template.json
	@# W3005: CDK writes a DependsOn for each function's role, which a reference already implies.
	$(VENV)/bin/cfn-lint --ignore-checks W3005 --template infra/cdk.out/lint/*.template.json

test-infra: $(node_modules) ## Test the CDK construct
	cd infra && npm test

test-stack: $(VENV)/.installed $(node_modules) ## Deploy to a local AWS emulator and test the real binaries in it
	cargo build --workspace --bins --locked
	$(VENV)/bin/pytest tests/stack
