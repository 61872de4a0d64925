// The latest message for each link, node or incident of one topic.

/** No id holds a NUL. */
const keyOf = (...ids) => ids.filter((id) => id != null).join("\0");

export class Table extends Map {
  /** The values that a message must have to be kept, by field. */
  filter = {};
  #overtaken = null;

  /** `fields` are the ids that tell one message of `topic` from another. */
  constructor(topic, ...fields) {
    super();
    this.topic = topic;
    this.fields = fields;
  }

  only(filter) {
    this.filter = filter;
    return this;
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
    const wanted = Object.entries(this.filter).every(([field, value]) => message[field] === value);
    if (wanted) this.set(key, message);
    else this.delete(key);
    this.#overtaken?.add(key);
    return true;
  }

  remove(ids) {
    this.delete(keyOf(...ids));
    this.#overtaken?.add(keyOf(...ids));
  }

  /** Take the promise of a full listing. Events that arrive meanwhile are newer, and are kept. */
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
