// The harness's side of the reasoning monitor. It forwards deltas to a Python process and applies
// the interventions that it reports. No handler waits for it, so it can never delay the model.
import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { message } from './notices.mjs'
import { REINSTALL } from './python.mjs'

const LINK = 'pytest_tool_surface.harness.monitor_link'
const MAX_UNSENT_BYTES = 1 << 20
const RESTART_MS = [1000, 2000, 5000, 15000]
const STEADY_MS = 60000
// The harness's sections of the system prompt that tell the model to use particular tools.
const ABOUT_TOOLS = /^(tool:|mcp:|mcp-resource-servers$|context:file-reference$|ui:deliverable-file-references$)/

// Returns {page, address, problem}, which are filled in as Python reports them.
export function applyMonitor(ctx, config, notices) {
  const monitor = {}
  let pending = [] // Signals, oldest first.
  let untold // A problem, for the user at the next step.
  const taken = new Set() // Python may list a signal again before it gets our acknowledgement.
  const assembled = new WeakMap() // Agent to the signals that its coming request carries.
  const wasReset = new WeakSet() // Agents whose previous request carried a reset.

  const link = keepAlive(config, (update) => {
    pending = update.pending ?? pending
    if (update.problem && update.problem !== monitor.problem) untold = update.problem
    for (const key of ['page', 'address', 'problem']) if (key in update) monitor[key] = update[key]
    if (update.address) untold = monitor.problem = null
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
    if (untold) notices.add(agent, 'monitor', [[`The reasoning monitor is not running, which does not affect the agent: ${untold}`, 'monitorDown', [untold]]])
    untold = undefined
    const due = assembled.get(agent) ?? []
    assembled.delete(agent)
    if (decision.kind !== 'enter') return decision
    // Within a series of requests, some models keep the old system prompt and are sent the new one
    // as well. A new series replaces it, both for the reset and for the way back.
    const restores = wasReset.delete(agent)
    if (due.some(({ reset }) => reset)) wasReset.add(agent)
    const series = restores || wasReset.has(agent) ? { startsRequestSeries: true } : {}
    for (const { id, sessionId, level, toUser } of due) {
      taken.add(id)
      link.send({ kind: 'ack', sessionId, id, level })
      if (toUser) notices.add(agent, 'restart', [toUser])
    }
    return { ...decision, ...series, messages: [...decision.messages, ...due.map(({ toModel }) => message(toModel))] }
  })
  return monitor
}

// The other sections stay: they hold the deployment's rules, and code presentation's declarations.
function narrowed(assembly, { systemPrompt, tools }) {
  // Without run_code the presentation would change, and without any tool the task could not go on.
  const kept = assembly.tools.filter(({ name }) => tools.includes(name) || name === 'run_code')
  const hidesTools = kept.length > 0 && !kept.some(({ name }) => name === 'run_code')
  const isObsolete = (name) => hidesTools && ABOUT_TOOLS.test(name) && !kept.some((tool) => name === `tool:${tool.name}`)
  const sections = assembly.sections
    .filter(({ name }) => !/persona-suffix$/.test(name) && !isObsolete(name))
    .map((section) => (/persona(-prefix)?$/.test(section.name) ? { ...section, text: systemPrompt, interpolate: false } : section))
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
      const problem = `its process (${python}) ended, and will be started again. ${REINSTALL[0]}`
      receive({ pending: [], address: null, problem })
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
