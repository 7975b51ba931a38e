// News for the user's other tabs of what no turn's events carry: a rename, an undo, a switch of version.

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
