// The latest message for each link, node or alert. It is as bounded as the site itself.

/** No id holds a NUL. */
const keyOf = (...ids) => ids.filter((id) => id != null).join("\0");

export class Table extends Map {
  #overtaken = null;

  /** `fields` are the ids that tell one message of `topic` from another. */
  constructor(topic, ...fields) {
    super();
    this.topic = topic;
    this.fields = fields;
  }

  find(...ids) {
    return this.get(keyOf(...ids));
  }

  keyOf(message) {
    return keyOf(...this.fields.map((field) => message[field]));
  }

  all() {
    return [...this.values()];
  }

  /** False if it is not one of this topic's messages. */
  put(message) {
    if (this.fields.length && typeof message[this.fields[0]] !== "string") return false;
    const key = this.keyOf(message);
    this.set(key, message);
    this.#overtaken?.add(key);
    return true;
  }

  remove(ids) {
    this.delete(keyOf(...ids));
    this.#overtaken?.add(keyOf(...ids));
  }

  /** Take a listing that is on its way. Events that overtake it are newer, so they stand. */
  async replace(listing) {
    const overtaken = (this.#overtaken = new Set());
    try {
      const listed = new Map((await listing).map((message) => [this.keyOf(message), message]));
      for (const key of this.keys()) if (!listed.has(key) && !overtaken.has(key)) this.delete(key);
      for (const [key, message] of listed) if (!overtaken.has(key)) this.set(key, message);
    } finally {
      if (this.#overtaken === overtaken) this.#overtaken = null;
    }
  }
}
