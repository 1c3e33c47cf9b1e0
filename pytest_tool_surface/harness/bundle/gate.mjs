// The gate: the start and the end of each turn, and its three tools.
import { readFileSync } from 'node:fs'
import { isSubagent, message, permissionOf, presetOf, rootOf } from './notices.mjs'
import { REINSTALL, START_TIMEOUT_MS, here, runPython } from './python.mjs'

// Python ends the checks after an hour, and then answers.
const CHECKS_TIMEOUT_MS = 3_660_000

export function applyGate(ctx, config, notices) {
  const tools = JSON.parse(readFileSync(here('tools.json'), 'utf8'))
  const turns = new WeakMap() // Agent to its turn's number and the promise of its start.
  const reports = new WeakMap() // Agent to the promise of the report on its interrupted turn.

  async function ask(agent, request, { turn, ...limits }) {
    const { id, header } = agent.session
    const context = {
      session: rootOf(ctx, agent).session.id,
      subagent: isSubagent(agent) ? id : '',
      cwd: header.cwd ?? process.cwd(),
      settings: config.settings,
      readOnly: permissionOf(ctx, agent) === 'read-only',
    }
    const reply = await runPython(config.python, 'gate_link', { ...context, ...request }, limits).catch((error) => {
      if (limits.signal?.aborted) return { error: 'cancelled' }
      const cause = `${config.python} ${error.message}.`
      const text = `This turn is not checked: ${cause}`
      return { toUser: [[text, 'notChecked', [cause]], REINSTALL], topic: 'gate', error: text }
    })
    if (reply.toUser?.length) notices.add(agent, reply.topic, reply.toUser, { turn })
    return reply
  }

  ctx.on('agent/inbox/claimed', ({ agent, message: { source }, turn }) => {
    const current = turns.get(agent)
    if (current && (source.kind !== 'user' || current.turn === turn)) return
    const start = () => ask(agent, { event: 'start' }, { timeout: START_TIMEOUT_MS })
    turns.set(agent, { turn, started: Promise.resolve(reports.get(agent)).then(start) })
  })

  // Every request waits here, so the baseline is taken before the agent can edit.
  ctx.on('system-prompt/assemble', async (assembly, { agent }, next) => {
    const text = agent && (await turns.get(agent)?.started)?.toAgent
    if (text) assembly.sections.push({ name: 'tool-surface:gate', text, interpolate: false })
    const assembled = await next()
    // The Minimal preset exists for its small first request. The gate works without the tools.
    if (presetOf(ctx, agent) !== 'minimal' && ctx.get('profileContext')?.name !== 'sdk-minimal') return assembled
    return { ...assembled, tools: assembled.tools.filter(({ name }) => !tools.some((ours) => ours.name === name)) }
  })

  for (const tool of tools) {
    ctx.tools.register({
      ...tool,
      output: {
        schema: { type: 'object', additionalProperties: true },
        render: (_arguments, value) => [{ type: 'text', text: value.text ?? JSON.stringify(value) }],
      },
      async execute(args, { agent, signal }) {
        const request = { event: 'tool', tool: tool.name, arguments: args }
        const reply = await ask(agent, request, { signal, timeout: CHECKS_TIMEOUT_MS })
        if (reply.error) throw new Error(reply.error)
        return reply.value
      },
    })
  }

  ctx.on('agent/turn-stopping', async ({ agent, signal }) => {
    const { toAgent } = await ask(agent, { event: 'stop' }, { signal, timeout: CHECKS_TIMEOUT_MS })
    if (toAgent && !signal.aborted) agent.steer(message(toAgent))
  })

  // A turn that is cancelled or fails never reaches its stop, and may leave a false claim in Chat.
  ctx.on('session/event', (session, { type, data }) => {
    const agent = type === 'turn/end' && data.reason?.kind !== 'completed' && ctx.agents.get(session.id)
    if (!agent || isSubagent(agent) || !turns.has(agent)) return
    const report = () => ask(agent, { event: 'interrupt' }, { timeout: START_TIMEOUT_MS, turn: data.turn })
    reports.set(agent, turns.get(agent).started.then(report).catch(() => {})) // The harness may be closing.
  })
}
