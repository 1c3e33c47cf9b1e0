// The harness's side of the reasoning monitor. It forwards deltas to a Python process and applies
// the interventions that it reports. No handler waits for it, so it can never delay the model.
import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { message } from './notices.mjs'

const LINK = 'pytest_tool_surface.harness.monitor_link'
const MAX_UNSENT_BYTES = 1 << 20
const RESTART_MS = [1000, 2000, 5000, 15000]
const STEADY_MS = 60000

// Returns {page, address}, which are filled in as Python reports them.
export function applyMonitor(ctx, config, notices) {
  const monitor = {}
  let pending = [] // Signals, oldest first.
  let notice // For the user, at the next step.
  const taken = new Set() // Python may list a signal again before it gets our acknowledgement.
  const assembled = new WeakMap() // Agent to the signals that its coming request carries.

  const link = keepAlive(config, (update) => {
    pending = update.pending ?? pending
    notice = update.notice ?? notice
    monitor.page = update.page ?? monitor.page
    if ('address' in update) monitor.address = update.address
  })
  ctx.effect(() => link.stop, 'tool-surface monitor')

  ctx.on('llm/stream', (options, next) => (async function* () {
    const { sessionId, purpose } = options
    // A title or a compaction is not the agent's reasoning.
    if (!sessionId || purpose) return yield* await next()
    try {
      for await (const chunk of await next()) {
        if (chunk.type === 'reasoning-delta') link.send({ kind: 'reasoning', sessionId, text: chunk.text })
        if (chunk.type === 'text-delta') link.send({ kind: 'text', sessionId, text: chunk.text })
        if (chunk.type === 'tool-call-delta' && chunk.name) link.send({ kind: 'end', sessionId })
        yield chunk
      }
    } finally {
      link.send({ kind: 'end', sessionId })
    }
  })())

  // Signals wait for the next request that the agent makes anyway. Cancelling the turn instead
  // would give its caller, or a subagent's parent, an aborted task.
  ctx.on('system-prompt/assemble', async (_assembly, { agent, signal }, next) => {
    const assembly = await next()
    if (!agent || !signal) return assembly
    const due = pending.filter(({ sessionId, id }) => sessionId === agent.session.id && !taken.has(id))
    assembled.set(agent, due)
    const reset = due.findLast((intervention) => intervention.reset)?.reset
    return reset ? narrowed(assembly, reset) : assembly
  })

  ctx.on('agent/pre-step', async ({ agent }, next) => {
    const decision = await next()
    if (notice) notices.add(agent, 'monitor', notice)
    notice = undefined
    const due = assembled.get(agent) ?? []
    assembled.delete(agent)
    if (decision.kind !== 'enter' || !due.length) return decision
    for (const { id, sessionId, level, toUser } of due) {
      taken.add(id)
      link.send({ kind: 'ack', sessionId, id, level })
      if (toUser) notices.add(agent, 'restart', toUser)
    }
    return { ...decision, messages: [...decision.messages, ...due.map(({ toModel }) => message(toModel))] }
  })
  return monitor
}

// The other sections stay: they hold the deployment's rules, and code presentation's declarations.
function narrowed(assembly, { systemPrompt, tools }) {
  const sections = assembly.sections
    .filter(({ name }) => !/persona-suffix$/.test(name))
    .map((section) => (/persona(-prefix)?$/.test(section.name) ? { ...section, text: systemPrompt, interpolate: false } : section))
  // Without run_code the presentation would change, and without any tool the task could not go on.
  const kept = assembly.tools.filter(({ name }) => tools.includes(name) || name === 'run_code')
  return { ...assembly, sections, tools: kept.length ? kept : assembly.tools }
}

function keepAlive({ python, settings }, receive) {
  let child
  let timer
  let stopped = false
  let failures = 0

  function start() {
    const began = Date.now()
    // -c rather than -m, which would let the agent's working directory shadow any module.
    const program = `import sys; sys.path[:] = filter(None, sys.path); from ${LINK} import main; main()`
    child = spawn(python, ['-c', program, ...(settings ? [settings] : [])], { stdio: ['pipe', 'pipe', 'ignore'], windowsHide: true })
    child.on('error', () => {}) // 'close' follows.
    child.stdin.on('error', () => {})
    createInterface({ input: child.stdout }).on('line', (line) => {
      try {
        receive(JSON.parse(line))
      } catch {} // Something else in that Python printed it.
    })
    child.on('close', () => {
      if (stopped) return
      if (Date.now() - began > STEADY_MS) failures = 0
      const notice = failures ? undefined : `The reasoning monitor's process (${python}) ended. The agent is not affected, and the process will be started again.`
      receive({ pending: [], address: null, notice })
      timer = setTimeout(start, RESTART_MS[Math.min(failures++, RESTART_MS.length - 1)]).unref()
    })
    for (const handle of [child, child.stdin, child.stdout]) handle.unref?.()
  }

  start()
  return {
    send(event) {
      if (child.stdin.writable && child.stdin.writableLength < MAX_UNSENT_BYTES) child.stdin.write(`${JSON.stringify(event)}\n`)
    },
    stop() {
      stopped = true
      clearTimeout(timer)
      child.stdin.end()
    },
  }
}
