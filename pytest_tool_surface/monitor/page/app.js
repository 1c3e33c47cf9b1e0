const REPLAYED = JSON.parse($('replayed').textContent)
const REFRESH_GAP_MS = 200
const IDLE_REFRESH_MS = 2000 // Cooldowns run down, and a lost monitor returns, without an event.

// Choices live in the address, so that a reload or a bookmark keeps them.
const choices = new URLSearchParams(location.hash.slice(1))
const prefersDark = matchMedia('(prefers-color-scheme: dark)')
const isDark = () => (choices.has('theme') ? choices.get('theme') === 'dark' : prefersDark.matches)
const isBar = () => !REPLAYED && choices.get('view') === 'bar'
const pointsShown = () => (['60', '5000'].includes(choices.get('points')) ? choices.get('points') : '300')

let overview
let online = true
let failure

function choose(key, value) {
  choices.set(key, value)
  history.replaceState(null, '', `#${choices}`)
  show()
  refresh()
}

function showFrame() {
  const root = document.documentElement
  root.lang = (choices.get('lang') ?? navigator.language).startsWith('zh') ? 'zh-CN' : 'en'
  root.dataset.theme = isDark() ? 'dark' : 'light'
  document.title = say('title')
  document.body.className = [REPLAYED && 'replay', isBar() && 'bar', !online && 'offline'].filter(Boolean).join(' ')
  const write = (element, key) => element.textContent === say(key) || (element.textContent = say(key))
  for (const element of document.querySelectorAll('[data-say]')) write(element, element.dataset.say)
  for (const element of document.querySelectorAll('[data-label]')) element.setAttribute('aria-label', say(element.dataset.label))
  for (const button of $('ranges').children) button.setAttribute('aria-pressed', button.dataset.points === pointsShown())
  const [status, tone] = REPLAYED ? ['replay', 'unknown'] : online ? ['live', 'spec'] : ['offline', 'react']
  $('status').className = `chip ${tone}`
  write($('status'), status)
  write($('view'), isBar() ? 'expand' : 'compact')
  write($('language'), 'otherLanguage')
  write($('theme'), isDark() ? 'light' : 'dark')
  write($('switch-state'), overview?.interventionsEnabled ? 'on' : 'off')
  $('switch').setAttribute('aria-checked', Boolean(overview?.interventionsEnabled))
  for (const id of ['switch', 'open-settings', 'reset']) $(id).disabled = !online || !overview
}

function show() {
  showFrame()
  if (!overview) return
  const { sessions, snapshot, unreadable = [] } = overview
  const problems = [...(failure ? [failure] : []), ...unreadable.slice(0, 3).map((text) => say('unreadable', text))].join('\n')
  if ($('problem').textContent !== problems) $('problem').textContent = problems
  $('problem').hidden = !problems
  if (isBar()) return showBar(overview)
  $('layout').classList.toggle('single', sessions.length < (REPLAYED ? 2 : 1))
  $('empty').hidden = Boolean(snapshot)
  document.querySelector('main').hidden = !snapshot
  showSessions(sessions, snapshot?.sessionId, (name) => choose('session', name))
  if (snapshot) showSession(overview, Boolean(REPLAYED))
}

function replayedOverview() {
  const { snapshots } = REPLAYED
  const snapshot = snapshots.find(({ sessionId }) => sessionId === choices.get('session')) ?? snapshots[0]
  return { ...REPLAYED, snapshot, sessions: snapshots.map((each) => ({ ...each.latest, ...each })) }
}

let refreshing = false
let again = false

// One request at a time, however fast events come.
async function refresh() {
  again = refreshing
  if (refreshing) return
  refreshing = true
  // The bar follows whichever session is active; the full view stays on the one that it shows.
  const sessionId = isBar() ? '' : (choices.get('session') ?? overview?.selected ?? '')
  try {
    overview = REPLAYED ? replayedOverview() : await call(`overview?${new URLSearchParams({ sessionId, limit: 120, history: pointsShown() })}`)
    online = true
  } catch {
    online = false
  }
  setTimeout(() => {
    refreshing = false
    if (again) refresh()
  }, REFRESH_GAP_MS)
  show()
}

const acting = (action) => async () => {
  failure = await action().then(() => undefined, (error) => error.message)
  refresh()
}

let stream

// A hidden tab lets go of its stream: a browser allows only six connections to one host.
function listen() {
  stream?.close()
  if (document.hidden) return
  stream = new EventSource('/api/stream')
  stream.onmessage = stream.onopen = stream.onerror = refresh
}

$('language').onclick = () => choose('lang', chinese() ? 'en' : 'zh')
$('theme').onclick = () => choose('theme', isDark() ? 'light' : 'dark')
$('view').onclick = () => choose('view', isBar() ? 'full' : 'bar')
for (const button of $('ranges').children) button.onclick = () => choose('points', button.dataset.points)
$('switch').onclick = acting(() => call('intervention', 'POST', { enabled: !overview.interventionsEnabled }))
$('open-settings').onclick = acting(openSettings)
$('reset').onclick = acting(async () => {
  const name = overview.selected
  if (confirm(say('resetQuestion'))) await call(`sessions/${encodeURIComponent(name)}/reset`, 'POST')
})
$('push-example').textContent = `curl ${location.origin}/api/push \\\n  -d '{"sessionId": "demo", "text": "We need a test."}'`
prefersDark.onchange = window.onresize = show

show()
refresh()
if (!REPLAYED) {
  document.onvisibilitychange = listen
  listen()
  setInterval(() => document.hidden || refresh(), IDLE_REFRESH_MS)
}
