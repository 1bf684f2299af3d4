// What is typed in a form and not yet sent. The tab keeps it through a reload or a look elsewhere.

/** The draft of the form `name` at the present address. `props` go on the form. */
export function draftOf(name) {
  const place = location.hash.split("/", 3).join("/"); // a run's tabs share its forms
  const key = `iterant draft ${place} ${name}`;
  const read = () => JSON.parse(sessionStorage.getItem(key)) ?? {};
  const oninput = ({ target }) => {
    if (target.type === "password") return;
    try {
      sessionStorage.setItem(key, JSON.stringify({ ...read(), [target.name]: target.value }));
    } catch {
      sessionStorage.removeItem(key); // it is too long to keep, and an older one would mislead
    }
  };
  const drawn = (form, isNew) => {
    for (const [field, value] of Object.entries(isNew ? read() : {})) {
      if (form.elements[field]) form.elements[field].value = value;
    }
  };
  return { props: { oninput, drawn }, forget: () => sessionStorage.removeItem(key) };
}
