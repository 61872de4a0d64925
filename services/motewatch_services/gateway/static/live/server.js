// motewatch as a whole: its sites, its clock, and the health of its services.

import { get } from "../base/api.js";

export class Server {
  sites = [];
  services = {};
  problems = [];
  reachable = true;
  brokerConnected = true;
  /** Seconds by which its clock is ahead of the browser's. */
  #lead = 0;

  async refresh() {
    try {
      const [health, sites] = await Promise.all([get("health", { always: 200 }), get("api/sites")]);
      this.sites = sites.items.map(({ site }) => site);
      this.services = health.services;
      this.problems = health.problems;
      this.brokerConnected = health.broker === "connected";
      this.#lead = health.time - Date.now() / 1000;
      this.reachable = true;
    } catch (error) {
      this.reachable = false;
      throw error;
    }
  }

  /** Unix seconds by its clock, which also stamps the arrival of input. */
  get now() {
    return Date.now() / 1000 + this.#lead;
  }

  /** Where an address without a site leads. */
  get firstSite() {
    return this.online("simulator") && this.sites.includes("demo") ? "demo" : this.sites[0];
  }

  /** The services that are still loading or compiling their code. */
  get starting() {
    return Object.keys(this.services).filter((name) => this.services[name].state === "starting");
  }

  online(service) {
    return this.reachable && this.services[service]?.state === "online";
  }
}
