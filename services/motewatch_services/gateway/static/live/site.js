// One site's latest results: read once over REST, then kept current by server-sent events.

import { get, getAll, listen, sitePath, tolerate } from "../base/api.js";
import { Clock } from "./clock.js";
import { gatherNodes } from "./nodes.js";
import { inGroup } from "./scope.js";
import { Table } from "./table.js";
import { Totals } from "./totals.js";
import { Tracks } from "./tracks.js";
import { Truth } from "./truth.js";

const WORKERS = ["links", "outliers", "positions", "fusion", "alerts"];
/** An event can be lost, so everything is read again this often. */
const RELOAD_MS = 60_000;
/** With more links, reading them all now and then costs far less than an event for each change. */
const MOST_STREAMED = 2000;
const POLL_MS_PER_LINK = 0.5;

export class Site {
  links = new Table("links", "src", "dst");
  nodes = new Table("nodes", "node");
  sensors = new Table("sensors", "node");
  batteries = new Table("batteries", "node");
  marks = new Table("marks", "node", "id");
  fused = new Table("fused", "group");
  positions = new Table("positions", "node");
  rooms = new Table("areas", "room");
  surveyPoints = new Table("survey-points", "id");
  coverage = new Table("coverage", "id");
  incidents = new Table("incidents", "id").only({ state: "open" });
  muted = new Table("muted", "node");
  maintenance = new Table("maintenance-windows", "scope", "target");
  progress = new Table("progress", "job");
  totals = new Totals();
  truth = new Truth();
  tracks = new Tracks();
  /** Every node that any worker knows, by id, as `gatherNodes` describes it. */
  known = new Map();
  /** Those of the chosen group. A gateway belongs to every group that it hears. */
  devices = [];
  gateways = [];
  /** What `/api/sites/{site}` says of its settings and its history. */
  details = {};
  loaded = false;
  #tables = Object.values(this).filter((field) => field instanceof Table);
  #source = null;
  #loading = null;
  #due = 0;
  #linksDue = 0;
  #streamsLinks = true;

  constructor(name, server) {
    this.name = name;
    this.server = server;
    this.clock = new Clock(server);
  }

  get empty() {
    return !this.known.size && !this.incidents.size;
  }

  get connected() {
    return this.#source?.readyState === EventSource.OPEN;
  }

  get large() {
    return this.links.size > MOST_STREAMED;
  }

  /** Retained truth outlives the simulator, which must be running to obey controls. */
  get simulated() {
    return Boolean(this.truth.world) && this.server.services.simulator?.state === "online";
  }

  /** The workers whose figures are not current. Incidents stay current while a site is quiet. */
  get stale() {
    const quiet = this.clock.state === "quiet";
    return WORKERS.filter((name) => (quiet && name !== "alerts") || !this.server.online(name));
  }

  get groups() {
    return [...new Set(this.nodes.all().map(({ group }) => group))].filter(Boolean).sort();
  }

  /** What to call a node: its name, or else its id. */
  nameOf(node) {
    return this.nodes.get(node)?.name || node;
  }

  path(...levels) {
    return sitePath(this.name, ...levels);
  }

  /** Work out what follows from the latest results. It is done once before each drawing. */
  digest() {
    if (!this.loaded) return;
    this.clock.advance(this);
    this.known = gatherNodes(this);
    const nodes = [...this.known.values()];
    const heard = this.links.all().filter(({ src }) => inGroup(this.known.get(src)));
    const serving = new Set(heard.map(({ dst }) => dst));
    this.devices = nodes.filter((node) => !node.gateway && inGroup(node));
    this.gateways = nodes.filter(
      (node) => node.gateway && (inGroup(node) || serving.has(node.node)),
    );
  }

  async refresh() {
    if (this.#streamsLinks === this.large) this.disconnect();
    if (!this.#source || this.#source.readyState === EventSource.CLOSED) this.#connect();
    if (performance.now() >= this.#due) await this.#reload();
    else if (this.large && performance.now() >= this.#linksDue) await this.#read(this.links);
    if (this.details.since == null || this.clock.state === "replaying") await this.#describe();
    if (!this.server.brokerConnected || this.empty) this.#due = 0;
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
      "truth/links": (link) => this.truth.noteLink(link, this.details.window),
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

  /** A site has details only once it has a result. */
  async #describe() {
    if (this.server.sites.includes(this.name)) this.details = await get(this.path());
  }

  async #read(table) {
    await table.replace(getAll(this.path(table.topic), { ...table.filter, sort: table.fields[0] }));
    this.clock.lookAway();
    this.#linksDue = performance.now() + POLL_MS_PER_LINK * this.links.size;
  }
}
