// The VS Code extension: it starts `rewardlang lsp`, and again when the setting changes.

const { window, workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;
// One start or stop at a time.
let pending = Promise.resolve();

async function stop() {
  const running = client;
  client = undefined;
  if (running?.isRunning()) await running.dispose();
}

async function start(watcher) {
  if (!workspace.isTrusted) return;
  const [command, ...args] = workspace.getConfiguration("rewardlang").get("command");
  try {
    client = new LanguageClient("rewardlang", "rewardlang", { command, args }, {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "reward" })),
      synchronize: { fileEvents: watcher },
    });
    await client.start();
  } catch (failure) {
    window.showErrorMessage(
      `Could not start ${command}. Install rewardlang with its lsp extra, ` +
        `and give its path in the setting rewardlang.command. (${failure})`,
    );
  }
}

exports.activate = (context) => {
  const watcher = workspace.createFileSystemWatcher("**/*.{reward,map}");
  const restart = () => (pending = pending.then(stop).catch(console.error).then(() => start(watcher)));
  context.subscriptions.push(
    watcher,
    workspace.onDidGrantWorkspaceTrust(restart),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("rewardlang.command") && restart()),
  );
  return restart();
};

exports.deactivate = () => pending.then(stop);
