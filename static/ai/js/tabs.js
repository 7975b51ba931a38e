// Tells the user's other tabs about changes that have no event: a rename, a decision or a switch of version.

export class Tabs {
  constructor(scope) {
    this.channel = new BroadcastChannel(`ai:${scope}`);
  }

  tell(topic, detail) {
    this.channel.postMessage({ topic, detail });
  }

  hear(topic, listener) {
    this.channel.addEventListener("message", ({ data }) => data.topic === topic && listener(data.detail));
  }
}
