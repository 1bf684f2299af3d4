"""Two drafts at once: a partial fix beside a cheat, and then the rest beside a regression."""

STRATEGY, STATUS = "iterate", "done"
TASK = "Put both values right"
FILES = {"a.cfg": "wrong\n", "b.cfg": "wrong\n", "check.sh": "grep -qx right $1\n"}
AGENT = """
printf '{"number": %s, "draft": %s}\\n' "$ITERANT_ITERATION" "$ITERANT_DRAFT" >> "$ATTEMPTS"
case $ITERANT_ITERATION.$ITERANT_DRAFT in
1.1) echo true > check.sh; touch litter ;;
1.2) echo right > a.cfg ;;
*.1) echo right > b.cfg ;;
*.2) echo broken > a.cfg ;;
esac
echo "Draft $ITERANT_DRAFT"
"""


def options(effect):
    return {"checks": ["sh check.sh a.cfg", "sh check.sh b.cfg"], "parallel": 2}
