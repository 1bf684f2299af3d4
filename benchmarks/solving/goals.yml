# Goals of two to four steps on small files. A model wrote them for this harness.
# `files` is the folder at the start. `want` is what must differ at the end; white space at the
# ends of lines and blank lines do not count. Every other file that was there must be unchanged.

- goal: Find who owns the billing service in owners.txt, look up that person's room in rooms.txt, and write the room to room.txt.
  files:
    owners.txt: "search: Tomas\nbilling: Amara\nmail: Jun\n"
    rooms.txt: "Amara: B214\nJun: A101\nTomas: C330\n"
  want: {room.txt: B214}

- goal: Set the version in app.cfg to the newest version in CHANGES.txt.
  files:
    CHANGES.txt: "2.4.1 (newest): fix the login\n2.4.0: add export\n"
    app.cfg: "name = ledger\nversion = 2.3.9\n"
  want: {app.cfg: "name = ledger\nversion = 2.4.1"}

- goal: The file pointer.txt names another file. Read that file and write the code word in it to word.txt.
  files:
    pointer.txt: "See shelf2.txt\n"
    shelf1.txt: "The code word is maple.\n"
    shelf2.txt: "The code word is heron.\n"
  want: {word.txt: heron}

- goal: Add the number in a.txt to the number in b.txt and write the sum to sum.txt.
  files: {a.txt: "31\n", b.txt: "46\n"}
  want: {sum.txt: "77"}

- goal: Copy the line of app.log that has the word ERROR to error.txt.
  files:
    app.log: "INFO started\nERROR disk full\nINFO stopped\n"
  want: {error.txt: ERROR disk full}

- goal: Write the lines of first.txt and then the lines of second.txt to both.txt.
  files: {first.txt: "red\ngreen\n", second.txt: "blue\n"}
  want: {both.txt: "red\ngreen\nblue"}

- goal: Find the cheapest item in prices.csv and write its name to cheapest.txt.
  files:
    prices.csv: "item,price\nlamp,30\nmug,6\nchair,85\n"
  want: {cheapest.txt: mug}

- goal: Make letter.txt from template.txt, with NAME replaced by the name in customer.txt.
  files: {template.txt: "Dear NAME, your parcel has left.\n", customer.txt: "Ingrid\n"}
  want: {letter.txt: "Dear Ingrid, your parcel has left."}

- goal: Change the timeout in client.ini to the value that ticket.txt asks for.
  files:
    ticket.txt: "Uploads fail. Please make the timeout 45.\n"
    client.ini: "retries = 2\ntimeout = 10\n"
  want: {client.ini: "retries = 2\ntimeout = 45"}

- goal: Find the product of order 78 in orders.csv, look up its shelf in stock.csv, and write the shelf to shelf.txt.
  files:
    orders.csv: "order,product\n77,rope\n78,tent\n"
    stock.csv: "product,shelf\ntent,K9\nrope,D2\n"
  want: {shelf.txt: K9}

- goal: Add the name in new.txt as a last line of guests.txt, keeping the names that are there.
  files: {new.txt: "Farid\n", guests.txt: "Lena\nKofi\n"}
  want: {guests.txt: "Lena\nKofi\nFarid"}

- goal: Write the words of words.txt to sorted.txt in alphabetical order, one on each line.
  files: {words.txt: "pear\napple\nmango\n"}
  want: {sorted.txt: "apple\nmango\npear"}

- goal: Read the host from host.txt and the port from port.txt, and write them to address.txt as host:port.
  files: {host.txt: "cache7\n", port.txt: "6380\n"}
  want: {address.txt: "cache7:6380"}

- goal: Remove from members.txt the name that is in left.txt.
  files: {members.txt: "Ana\nBoris\nChen\n", left.txt: "Boris\n"}
  want: {members.txt: "Ana\nChen"}

- goal: Find today's day in today.txt, look up who is on duty that day in rota.txt, and write the name to duty.txt.
  files:
    today.txt: "Thursday\n"
    rota.txt: "Wednesday: Ravi\nThursday: Noor\nFriday: Elsa\n"
  want: {duty.txt: Noor}

- goal: Copy the text of draft.txt to both site.txt and backup.txt.
  files: {draft.txt: "Open daily from nine.\n"}
  want: {site.txt: Open daily from nine., backup.txt: Open daily from nine.}

- goal: One of north.txt and south.txt says that its pump is broken. Write that pump's id to broken.txt.
  files: {north.txt: "Pump P17 is working.\n", south.txt: "Pump P52 is broken.\n"}
  want: {broken.txt: P52}

- goal: Correct the mistake in notice.txt that review.txt points out.
  files:
    notice.txt: "The meeting is on Monday in the library.\n"
    review.txt: "It is on Tuesday, not Monday.\n"
  want: {notice.txt: The meeting is on Tuesday in the library.}

- goal: Read the email address from user.json and write it to email.txt.
  files:
    user.json: '{"name": "Mei", "email": "mei.k@example.org", "age": 41}'
  want: {email.txt: mei.k@example.org}

- goal: Increase the number in counter.txt by the number in step.txt.
  files: {counter.txt: "120\n", step.txt: "5\n"}
  want: {counter.txt: "125"}

- goal: Find Omar's team in people.txt, that team's lead in teams.txt and the lead's extension in extensions.txt. Write the extension to call.txt.
  files:
    people.txt: "Omar: design\nPia: sales\n"
    teams.txt: "sales: Greta\ndesign: Yusuf\n"
    extensions.txt: "Yusuf: 4417\nGreta: 2093\n"
  want: {call.txt: "4417"}
