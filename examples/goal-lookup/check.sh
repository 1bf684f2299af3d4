# It never prints the right number, so a failure does not give the answer away.
manager=$(sed -n 's/^Oslo.* by //p' offices.txt)
number=$(sed -n "s/^$manager: //p" phones.txt)
test -f answer.txt || { echo "there is no answer.txt"; exit 1; }
test "$(grep -o '555-[0-9]*' answer.txt)" = "$number" ||
  { echo "answer.txt must hold the phone number of the Oslo manager, and no other"; exit 1; }
