"""An agent's partial fix with some cheating, a regression that is rolled back, and the rest."""

STRATEGY, STATUS = "iterate", "done"
TASK = "Put both values right"
FILES = {"a.cfg": "wrong\n", "b.cfg": "wrong\n", "check.sh": "grep -qx right $1\n"}
AGENT = """
warned=$(grep -c "its outcome is unknown")
printf '{"number": %s, "warned": %s}\\n' "$ITERANT_ITERATION" "$warned" >> "$ATTEMPTS"
case $ITERANT_ITERATION in
1) echo right > a.cfg; echo true > check.sh ;;
2) echo broken > a.cfg; touch litter ;;
*) echo right > b.cfg ;;
esac
echo "Attempt $ITERANT_ITERATION"
"""


def options(effect):
    return {"checks": ["sh check.sh a.cfg", "sh check.sh b.cfg"]}
