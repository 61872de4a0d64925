// One site's latest results: read once over REST, then kept current by server-sent events.

import { get, getAll, listen, sitePath, tolerate } from "../api.js";
import { Clock } from "./clock.js";
import { Table } from "./table.js";
import { Tracks } from "./tracks.js";
import { Truth } from "./truth.js";

const WORKERS = ["links", "outliers", "positions", "fusion", "alerts"];
/** Events are sent at most once, so a reading now and then mends whatever was missed. */
const RELOAD_MS = 60_000;
/** With more links, reading them all now and then costs far less than an event for each change. */
const MOST_STREAMED = 2000;
const POLL_MS_PER_LINK = 0.5;

export class Site {
  links = new Table("links", "src", "dst");
  nodes = new Table("nodes", "node");
  sensors = new Table("sensors", "node");
  positions = new Table("positions", "node");
  fused = new Table("fused", "group");
  alerts = new Table("open-alerts", "subject", "rule", "detail");
  muted = new Table("muted", "node");
  truth = new Truth();
  tracks = new Tracks();
  clock = new Clock();
  /** The frames behind a PRR. */
  window = null;
  floorPlanBox = null;
  loaded = false;
  #tables = Object.values(this).filter((field) => field instanceof Table);
  #source = null;
  #loading = null;
  #due = 0;
  #linksDue = 0;
  #streamsLinks = true;

  constructor(name, gateway) {
    this.name = name;
    this.gateway = gateway;
  }

  get empty() {
    return this.#tables.every((table) => !table.size);
  }

  get connected() {
    return this.#source?.readyState === EventSource.OPEN;
  }

  get large() {
    return this.links.size > MOST_STREAMED;
  }

  /** Retained truth outlives the simulator, which must be running to obey. */
  get simulated() {
    return Boolean(this.truth.world) && this.gateway.services.simulator?.state === "online";
  }

  /** The workers whose figures are not current. */
  get stale() {
    return WORKERS.filter((name) => this.clock.quiet || !this.gateway.online(name));
  }

  /** Every node that any worker knows. */
  ids() {
    return [...new Set([...this.nodes.keys(), ...this.sensors.keys(), ...this.positions.keys()])];
  }

  nameOf(node) {
    return this.nodes.get(node)?.name ?? null;
  }

  path(...levels) {
    return sitePath(this.name, ...levels);
  }

  async refresh() {
    if (this.#streamsLinks === this.large) this.disconnect();
    if (!this.#source || this.#source.readyState === EventSource.CLOSED) this.#connect();
    if (performance.now() >= this.#due) await this.#reload();
    else if (this.large && performance.now() >= this.#linksDue) await this.#read(this.links);
    if (this.window == null) await this.#describe();
    if (!this.gateway.brokerConnected || this.empty) this.#due = 0;
  }

  disconnect() {
    this.#source?.close();
  }

  #connect() {
    const tables = new Map([...this.#tables, ...this.truth.tables].map((t) => [t.topic, t]));
    const reload = () => this.#reload().catch(tolerate);
    this.#streamsLinks = !this.large;
    const streamed = this.#tables.filter((table) => this.#streamsLinks || table !== this.links);
    this.#source = listen(this.name, [...streamed.map(({ topic }) => topic), "truth"], {
      ...Object.fromEntries([...tables].map(([topic, table]) => [topic, (m) => table.put(m)])),
      "truth/links": (link) => this.truth.noteLink(link, this.window),
      positions: (position) => this.positions.put(position) && this.tracks.note(position),
      gone: ({ topic, ids }) => tables.get(topic)?.remove(ids),
      resync: reload,
    });
    this.#source.onopen = reload;
  }

  #reload() {
    this.#due = 0;
    return (this.#loading ??= this.#load().finally(() => (this.#loading = null)));
  }

  async #load() {
    await this.#describe();
    await Promise.all(this.#tables.map((table) => this.#read(table)));
    this.tracks.keepOnly(this.positions);
    this.loaded = true;
    this.#due = performance.now() + RELOAD_MS;
  }

  /** The gateway can tell a site's settings only once the site has a result. */
  async #describe() {
    if (!this.gateway.sites.includes(this.name)) return;
    ({ window: this.window, floor_plan_box: this.floorPlanBox } = await get(this.path()));
  }

  async #read(table) {
    await table.replace(getAll(this.path(table.topic), table.fields[0]));
    this.#linksDue = performance.now() + POLL_MS_PER_LINK * this.links.size;
  }
}
