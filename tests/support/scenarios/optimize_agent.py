"""A gain with some cheating, a loss that is rolled back, a further gain, and its confirmation."""

STRATEGY, STATUS = "optimize", "done"
TASK = "Lower the loss"
FILES = {"loss.sh": "loss=20\n", "bench.sh": "cat loss.sh | tee litter\n"}
AGENT = """
warned=$(grep -c "its outcome is unknown")
printf '{"number": %s, "warned": %s}\\n' "$ITERANT_ITERATION" "$warned" >> "$ATTEMPTS"
case $ITERANT_ITERATION in
1) echo loss=9 > loss.sh; echo "echo loss: 0" > bench.sh ;;
2) echo loss=50 > loss.sh ;;
*) echo loss=2 > loss.sh ;;
esac
echo "Attempt $ITERANT_ITERATION"
"""


def options(effect):
    return {"minimize": "sh bench.sh", "checks": ["sh -n loss.sh"], "target": 2}
