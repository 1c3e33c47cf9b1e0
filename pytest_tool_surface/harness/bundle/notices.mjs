// Messages for the user. They are stored in the conversation, where client.js finds them for Chat.
import { randomUUID } from 'node:crypto'
import { inChinese } from './chinese.mjs'

const SUMMARY_CHARS = 120

// `kind` keeps our messages from being taken for the user's, which begin a turn of the gate.
// The model is sent the text, and nothing of the source.
export const message = (text, details = {}) => ({
  id: randomUUID(),
  role: 'user',
  content: [{ type: 'text', text }],
  source: { kind: 'tool-surface', form: 'notice', summary: text.split('\n')[0].slice(0, SUMMARY_CHARS), ...details },
})

export const isSubagent = (agent) => agent?.session.header.origin === 'subagent'
export const presetOf = (ctx, agent) => agent && ctx.get('agentPresets')?.composedPreset(agent.ctx)
export const permissionOf = (ctx, agent) => agent && ctx.get('sandboxPolicy')?.resolve({ session: agent.session }).mode

export function rootOf(ctx, agent) {
  const parent = isSubagent(agent) && ctx.agents.get(agent.session.header.parentSession)
  return parent ? rootOf(ctx, parent) : agent
}

// A sentence is [English text, key, values]; see chinese.mjs.
export const inEnglish = ([text]) => text

const PARTS = { failed: 'gate', changed: 'gate', restart: 'monitor' }

export function createNotices(ctx) {
  const states = new WeakMap()
  const stateOf = (session) => states.get(session) ?? states.set(session, { waiting: [], told: new Set() }).get(session)

  function flush(session) {
    const state = stateOf(session)
    try {
      while (state.writable && state.waiting.length) session.append('user/message', state.waiting.shift(), { surfaceOp: 'append' })
    } catch {} // The session has been closed. The notice is on stderr.
  }

  function allow(session) {
    stateOf(session).writable = true
    queueMicrotask(() => flush(session)) // The log refuses an entry while it announces another.
  }

  // A notice is stored at once, unless it would come before the prompt that began the turn, or
  // between a tool call and its result.
  ctx.on('session/event', (session, { type, data }) => {
    if (type === 'turn/start') Object.assign(stateOf(session), { writable: false, turn: data.turn, told: new Set() })
    if (type === 'assistant/message') stateOf(session).writable = false
    if (type === 'step/end' || (type === 'turn/end' && session.requestHeader())) allow(session)
  })
  ctx.on('llm/stream', (options, next) => {
    const agent = options.sessionId && !options.purpose && ctx.agents.get(options.sessionId)
    if (agent) allow(agent.session)
    return next()
  })

  return {
    // `topic` chooses the heading in Chat. `advice` is for the user alone: the model never sees it.
    // `turn` is the one that the notice is about, if that may not be the latest.
    add(agent, topic, sentences, { advice, turn } = {}) {
      const { session } = rootOf(ctx, agent)
      const state = stateOf(session)
      const say = (language) => ({ text: sentences.map(language).join('\n'), advice: advice ? language(advice) : '' })
      const english = say(inEnglish)
      const text = `[tool-surface ${PARTS[topic] ?? topic}] ${english.text}`
      turn ??= state.turn
      if (state.told.has(`${turn} ${text}`)) return
      state.told.add(`${turn} ${text}`)
      console.error(`${text} ${english.advice}`.trim())
      state.waiting.push(message(text, { topic, advice: english.advice, chinese: say(inChinese), turn }))
      flush(session)
    },
  }
}
