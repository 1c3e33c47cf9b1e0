// The Chinese for each sentence of a notice, by the key that comes with its English text.
// The details of an error stay as Python words them.
const checks = (failures) => failures.replaceAll(' (exit ', ' (退出码 ').replaceAll(' (timed out)', ' (超时)')

const CHINESE = {
  gaveUp: (failures, count, root) =>
    `本轮结束时仍有检查未通过：${checks(failures)}。门禁要求修正 ${count} 次后已放弃。要查看输出，请在 ${root} 中运行 \`tool-surface gate\`。`,
  failedWithoutEdits: (failures) =>
    `本轮结束时仍有检查未通过：${checks(failures)}。文件与本轮开始时相同。要查看输出，请运行 \`tool-surface gate\`。`,
  stillFailing: (failures, root) =>
    `这些检查未通过，且此后没有文件改动：${checks(failures)}。要重新检查，请在 ${root} 中运行 \`tool-surface gate\`。`,
  notRechecked: (failures, root) =>
    `这些检查未通过，且本轮在最新改动得到检查之前就已结束：${checks(failures)}。要重新检查，请在 ${root} 中运行 \`tool-surface gate\`。`,
  guardedChanged: (names) => `本轮修改了：${names}。这会影响检查，请审阅。`,
  gateProblem: (cause) => `门禁遇到问题：${cause}`,
  notChecked: (cause) => `本轮未经检查：${cause}`,
  drift: (surface, lock, listing) => `${surface} 的工具与 ${lock} 不一致：${listing}。`,
  reviewDrift: (folder) =>
    `请在 ${folder} 中运行 \`pytest --surface-explain\` 查看改动，运行 \`pytest --surface-approve\` 接受改动。要拒绝，请先撤销改动并开始新的对话，再批准其他内容。`,
  lockUnreadable: (lock, cause) => `无法对照 ${lock} 检查请求：${cause}。`,
  restoreLock: (path) => `请恢复 ${path}，或运行 \`tool-surface install dsh\` 并用 --lock 指定其他锁文件。`,
  lockUnchecked: (cause) => `无法检查请求：${cause}。`,
  notSent: () => '请求未发送。',
  reinstall: () => '如果该 Python 环境已移动，或其中已没有 pytest-tool-surface，请重新运行 `tool-surface install dsh`。',
  outdated: () => 'pytest-tool-surface 在安装此插件之后已有变动。请使用相同的选项重新运行 `tool-surface install dsh`，然后重启 Harness。',
  restart: () => '此会话的推理措辞持续偏移。完成当前任务后，开始新的会话可能会有帮助。',
  monitorDown: (cause) => `推理监视器未运行，智能体不受影响。原因：${cause}`,
}

export const inChinese = ([text, key, values = []]) => CHINESE[key]?.(...values) ?? text
