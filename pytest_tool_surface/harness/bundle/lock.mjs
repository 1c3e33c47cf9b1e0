// The live lock: each outgoing request's tools are compared with a lock file before they are sent.
import { createHash } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { inEnglish, isSubagent, permissionOf, presetOf, rootOf } from './notices.mjs'
import { REINSTALL, START_TIMEOUT_MS, runPython } from './python.mjs'

const MARK = '[tool-surface lock]'
const NOT_SENT = ['The request was not sent.', 'notSent']
const MAX_VERDICTS = 200

export function applyLock(ctx, { python, lock, enforce }, notices) {
  const verdicts = new Map() // Python runs once for each distinct lock and request.
  const reported = new WeakMap() // Root agent to the problems that its user has been told about.

  // Resolves to {} for an approved request, and otherwise to {problem, advice, code}.
  async function check(agent, options) {
    const tools = options.tools ?? []
    const retained = await retainedTools(ctx, options)
    if (!tools.length && !retained.length) return {} // Such as the request for a title.
    const request = {
      lock,
      subagent: isSubagent(agent),
      preset: presetOf(ctx, agent) ?? null,
      permission: permissionOf(ctx, agent) ?? null,
      tools,
      retained,
      // Code presentation declares the real tools in the system prompt.
      prompt: tools.some(({ name }) => name === 'run_code') ? systemPrompt(options) : '',
    }
    // The lock is read every time, so that an approval applies without a restart.
    const content = await readFile(lock).catch(() => '')
    const key = createHash('sha256').update(content).update(JSON.stringify(request)).digest('hex')
    if (verdicts.has(key)) return verdicts.get(key)
    const verdict = await runPython(python, 'lock_link', request, { signal: options.signal, timeout: START_TIMEOUT_MS })
    if (verdict?.conformant !== true && !verdict?.problem) throw new Error('gave no usable answer')
    if (verdicts.size >= MAX_VERDICTS) verdicts.clear()
    if (verdict.code !== 'SURFACE_UNCHECKED') verdicts.set(key, verdict)
    return verdict
  }

  function warnOnce(agent, sentences, advice) {
    const text = marked(sentences)
    if (!agent) return console.error(`${text} ${inEnglish(advice)}`)
    const root = rootOf(ctx, agent)
    const known = reported.get(root) ?? reported.set(root, new Set()).get(root)
    if (!known.has(text)) notices.add(agent, 'lock', sentences, { advice })
    known.add(text)
  }

  ctx.on('llm/stream', (options, next) => (async function* () {
    const agent = options.sessionId && ctx.agents.get(options.sessionId)
    const { problem, advice, code } = await check(agent, options).catch((error) => ({
      code: 'SURFACE_UNCHECKED',
      problem: [`The request could not be checked: ${python} ${error.message}.`, 'lockUnchecked', [`${python} ${error.message}`]],
      advice: REINSTALL,
    }))
    options.signal?.throwIfAborted()
    if (problem && !enforce) warnOnce(agent, [problem], advice)
    if (!problem || !enforce) return yield* await next()
    const text = marked([problem, NOT_SENT])
    // A subagent's failure is passed to its parent, and no agent is told how to approve.
    if (isSubagent(agent)) warnOnce(agent, [problem, NOT_SENT], advice)
    const message = isSubagent(agent) ? text : `${text} ${inEnglish(advice).replaceAll('`', "'")}`
    yield { type: 'finish', reason: { kind: 'error', failure: { code, message } } }
  })())
}

const marked = (sentences) => [MARK, ...sentences.map(inEnglish)].join(' ')

const systemPrompt = ({ messages, system = '' }) =>
  messages.findLast(({ role }) => role === 'system')?.content.map(({ text }) => text).join('\n') ?? system

// Some models are also sent declarations from earlier in the conversation, even of removed tools.
async function retainedTools(ctx, { tools = [], toolHistory, provider, model, signal }) {
  if (!toolHistory) return []
  const current = new Set(tools.map((tool) => JSON.stringify(tool)))
  const earlier = [...toolHistory.tools, ...toolHistory.updates.flatMap(({ additions }) => additions)]
  const different = earlier.filter((tool) => !current.has(JSON.stringify(tool)))
  if (!different.length) return []
  const { toolUpdate } = await ctx.get('llm').resolveModelInfo(provider, model, signal)
  if (!toolUpdate) return []
  return toolUpdate === 'addition-only' ? different.filter(({ name }) => tools.some((tool) => tool.name === name)) : different
}
