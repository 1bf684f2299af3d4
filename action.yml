name: iterant
description: Work through a plan, or on one task, until the checks pass. The result is left on a new branch.

inputs:
  plan:
    description: A plan file. Give this or `task`. The commands that it names are run.
  task:
    description: What to do, as `iterant iterate` takes it.
  checks:
    description: Commands that must exit 0, one a line.
  agent:
    description: A coding agent that the job has installed, such as claude or codex.
  model:
    description: The model, as PROVIDER:NAME.
  judge:
    description: The model or agent for criteria that no command decides.
  branch:
    description: The new branch. Nothing is pushed.
    default: iterant/${{ github.run_id }}-${{ github.run_attempt }}
  max:
    description: The most iterations for each task.
  max-cost:
    description: Dollars for each task.
  timeout:
    description: A time such as 20m, for each task or each attempt of an agent.
  total-cost:
    description: Dollars for the whole plan.
  total-tokens:
    description: Tokens for the whole plan.
  sandbox:
    description: Set it to false on a runner that has neither bubblewrap nor Landlock.
    default: "true"

outputs:
  status:
    description: How the run ended, such as done or stuck. It is error if no run started.
    value: ${{ steps.run.outputs.status }}
  verified:
    description: true or false.
    value: ${{ steps.run.outputs.verified }}
  branch:
    description: The branch, if it has new commits. Otherwise empty.
    value: ${{ steps.run.outputs.branch }}
  report:
    description: The path of the Markdown report, if there is one.
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false # the job's own Python stays first on the PATH

    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/iterant-venv"
        "$RUNNER_TEMP/iterant-venv/bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH"

    # An expression inside `run` would be read as shell code, so inputs come only through `env`.
    - id: run
      shell: bash
      env:
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_TASK: ${{ inputs.task }}
        INPUT_CHECKS: ${{ inputs.checks }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_JUDGE: ${{ inputs.judge }}
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_MAX: ${{ inputs.max }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_TOTAL_COST: ${{ inputs.total-cost }}
        INPUT_TOTAL_TOKENS: ${{ inputs.total-tokens }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
      run: |
        bin="$RUNNER_TEMP/iterant-venv/bin"
        output() { printf '%s=%s\n' "$1" "$2" >>"$GITHUB_OUTPUT"; }
        refuse() {
          output status error
          output verified false
          echo "::error::$1"
          exit 2
        }
        [[ -n $INPUT_PLAN$INPUT_TASK ]] || refuse "There is nothing to do; give plan or task."
        [[ -z $INPUT_PLAN || -z $INPUT_TASK ]] || refuse "Give plan or task, not both."
        [[ $INPUT_SANDBOX =~ ^(true|false)$ ]] || refuse "sandbox must be true or false."
        if [[ $INPUT_BRANCH == -* ]] || ! git check-ref-format "refs/heads/$INPUT_BRANCH"; then
          refuse "branch is not a name that git allows; choose another."
        fi

        options=(--yes --json "--branch=$INPUT_BRANCH")
        option() { [[ -z $2 ]] || options+=("--$1=$2"); }
        option agent "$INPUT_AGENT"
        option model "$INPUT_MODEL"
        option judge "$INPUT_JUDGE"
        option max "$INPUT_MAX"
        option max-cost "$INPUT_MAX_COST"
        option timeout "$INPUT_TIMEOUT"
        option total-cost "$INPUT_TOTAL_COST"
        option total-tokens "$INPUT_TOTAL_TOKENS"
        while read -r check; do option check "$check"; done <<<"${INPUT_CHECKS//$'\r'/}"
        [[ $INPUT_SANDBOX == true ]] || options+=(--no-sandbox)

        # A fresh runner has no identity to commit with.
        if [[ -z $(git config user.email)${GIT_AUTHOR_EMAIL-} ]]; then
          export GIT_{AUTHOR,COMMITTER}_NAME='github-actions[bot]'
          export GIT_{AUTHOR,COMMITTER}_EMAIL='41898282+github-actions[bot]@users.noreply.github.com'
        fi

        results=$(mktemp -d "$RUNNER_TEMP/iterant.XXXXXX")
        report="$results/report.md"
        if [[ -n $INPUT_PLAN ]]; then
          arguments=(plan "${options[@]}" "--report=$report" -- "$INPUT_PLAN")
        else
          arguments=(iterate "${options[@]}" -- "$INPUT_TASK")
        fi

        # The runner would obey a line of the worker's that starts with "::".
        token=$("$bin/python" -I -c 'import secrets; print(secrets.token_hex())')
        echo "::stop-commands::$token" >&2
        trap 'printf "\n::%s::\n" "$token" >&2' EXIT
        code=0
        "$bin/iterant" "${arguments[@]}" </dev/null >"$results/outcome.json" || code=$?

        field() {
          "$bin/python" -I -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]])' "$1" \
            <"$results/outcome.json" 2>/dev/null
        }
        output status "$(field status || echo error)"
        output verified "$([[ $(field verified) == True ]] && echo true || echo false)"
        if [[ -z $INPUT_PLAN ]] && run=$(field run); then
          "$bin/iterant" show --markdown -- "$run" >"$report" || rm "$report"
        fi
        if [[ -s $report ]]; then
          output report "$report"
          cat "$report" >>"$GITHUB_STEP_SUMMARY"
        fi
        # With exit code 2 nothing was started, so a branch of this name is someone else's.
        if [[ $code != 2 && -n $(git rev-list -1 "HEAD..refs/heads/$INPUT_BRANCH" -- 2>/dev/null) ]]; then
          output branch "$INPUT_BRANCH"
        fi
        exit "$code"
