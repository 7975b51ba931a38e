// Tells the user's other tabs about changes that have no event: a rename or a decision.

export class Tabs {
  /** @param {string} scope */
  constructor(scope) {
    this.channel = new BroadcastChannel(`ai:${scope}`);
  }

  /**
   * @param {string} topic
   * @param {any} [detail]
   */
  tell(topic, detail) {
    this.channel.postMessage({ topic, detail });
  }

  /**
   * @param {string} topic
   * @param {(detail: any) => void} listener
   */
  hear(topic, listener) {
    this.channel.addEventListener("message", ({ data }) => data.topic === topic && listener(data.detail));
  }
}
