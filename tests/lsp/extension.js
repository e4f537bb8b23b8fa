// Runs the extension against stubs of VS Code and its client library, and prints what it does.

const Module = require("node:module");

const log = [];
const listeners = {};
let command = ["rewardlang", "lsp"];

const workspace = {
  isTrusted: false,
  getConfiguration: (section) => ({ get: (key) => ({ "rewardlang.command": command })[`${section}.${key}`] }),
  createFileSystemWatcher: () => ({}),
  onDidGrantWorkspaceTrust: (listener) => (listeners.trust = listener),
  onDidChangeConfiguration: (listener) => (listeners.change = listener),
};

class LanguageClient {
  constructor(id, name, server) {
    this.words = [server.command, ...server.args].join(" ");
  }
  async start() {
    if (this.words.startsWith("missing")) throw new Error("ENOENT");
    this.running = log.push(`start ${this.words}`);
  }
  isRunning() {
    return Boolean(this.running);
  }
  async dispose() {
    log.push("stop");
  }
}

const stubs = {
  vscode: { workspace, window: { showErrorMessage: (message) => log.push(message.split(".")[0]) } },
  "vscode-languageclient/node": { LanguageClient },
};
const load = Module._load;
Module._load = (name, ...rest) => stubs[name] ?? load(name, ...rest);

(async () => {
  const extension = require("../../grammars");
  await extension.activate({ subscriptions: [] });
  log.push("trusted");
  workspace.isTrusted = true;
  await listeners.trust();
  for (command of [["missing"], ["other", "--import", "a b.py", "lsp"]]) {
    await listeners.change({ affectsConfiguration: (key) => key === "rewardlang.command" });
  }
  await extension.deactivate();
  console.log(log.join("\n"));
})();
