const REPLAYED = JSON.parse($('replayed').textContent)
const REFRESH_GAP_MS = 200
const EMBEDDED_REFRESH_MS = 400 // In the harness's page, which needs the connections for itself.
const IDLE_REFRESH_MS = 2000 // Cooldowns run down, and a lost monitor returns, without an event.

// Choices live in the address, so that a reload or a bookmark keeps them. The harness's panel
// sets them in the same way.
let choices = new URLSearchParams(location.hash.slice(1))
const prefersDark = matchMedia('(prefers-color-scheme: dark)')
const isDark = () => (choices.has('theme') ? choices.get('theme') === 'dark' : prefersDark.matches)
const embedded = () => (!REPLAYED && ['panel', 'settings'].find((place) => place === choices.get('embed'))) || ''
const isBar = () => !REPLAYED && choices.get('view') === 'bar'
const pointsShown = () => (['60', '5000'].includes(choices.get('points')) ? choices.get('points') : '300')

let overview
let online = true
let cause // Why the monitor is not running, if the harness knows.
let failure
let firstShown // The full view stays on the session that it showed first, until another is chosen.

// The standalone bar follows whichever session is active.
const wantedSession = () => (isBar() && !embedded() ? '' : (choices.get('session') ?? (embedded() ? '' : firstShown) ?? ''))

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
  document.body.className = [REPLAYED && 'replay', isBar() && 'bar', !online && 'offline', embedded() && `embedded in-${embedded()}`].filter(Boolean).join(' ')
  const write = (element, key) => element.textContent === say(key) || (element.textContent = say(key))
  for (const element of document.querySelectorAll('[data-say]')) write(element, element.dataset.say)
  for (const element of document.querySelectorAll('[data-label]')) element.setAttribute('aria-label', say(element.dataset.label))
  for (const button of $('ranges').children) button.setAttribute('aria-pressed', button.dataset.points === pointsShown())
  const demo = overview?.demo
  $('demo').hidden = !demo || !online
  if (demo) write($('demo').firstChild, demo === 'ended' ? 'demoEnded' : 'demoPlaying')
  write($('settings-note'), demo ? 'demoSettingsNote' : 'settingsNote')
  const [status, tone] = REPLAYED ? ['replay', 'unknown'] : !online ? ['offline', 'react'] : demo ? ['simulated', 'level'] : ['live', 'spec']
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
  const wanted = wantedSession()
  // Never another session than the one asked for, also while its answer is on the way.
  const matches = REPLAYED || (wanted ? overview?.selected === wanted : !embedded())
  const snapshot = matches ? overview?.snapshot : undefined
  const { sessions = [], unreadable = [], savedSettingsIgnored } = overview ?? {}
  const problems = [
    failure && explain(failure),
    !online && cause && (snapshot || embedded() === 'settings') && `${say('offlineTitle')}: ${cause}`,
    savedSettingsIgnored && say('savedIgnored'),
    ...(embedded() ? [] : unreadable.slice(0, 3).map((text) => say('unreadable', text))),
  ].filter(Boolean).join('\n')
  if ($('problem').textContent !== problems) $('problem').textContent = problems
  $('problem').hidden = !problems
  if (embedded() === 'settings') return overview && !$('settings').open && openSettings().catch(() => {})
  if (isBar()) return overview && showBar({ ...overview, snapshot })

  const pending = online && (!overview || overview.demo === 'waiting' || (!snapshot && sessions.some(({ sessionId }) => sessionId === wanted)))
  const missing = !snapshot && !pending && Boolean(wanted || embedded() || !overview)
  $('layout').classList.toggle('single', Boolean(embedded()) || sessions.length < (REPLAYED ? 2 : 1))
  $('empty').hidden = Boolean(snapshot) || pending || missing
  $('missing').hidden = !missing
  document.querySelector('main').hidden = !snapshot
  showSessions(embedded() ? [] : sessions, snapshot?.sessionId, (name) => choose('session', name))
  if (snapshot) showSession(overview, Boolean(REPLAYED))
  else if (!online) showMissing(say('offlineTitle'), say(cause ? 'offlineCause' : 'offlineText'), cause)
  else if (!embedded()) showMissing(say('goneTitle', wanted), say('gone'))
  else if (wanted) showMissing(say('waitingTitle'), say('waiting'))
  else showMissing(say('noConversationTitle'), say('noConversation'))
}

function replayedOverview() {
  const { snapshots } = REPLAYED
  const snapshot = snapshots.find(({ sessionId }) => sessionId === choices.get('session')) ?? snapshots[0]
  return { ...REPLAYED, snapshot, sessions: snapshots.map((session) => ({ ...session.latest, ...session })) }
}

let refreshing = false
let again = false

// One request at a time, however fast events come.
async function refresh() {
  again = refreshing
  if (refreshing) return
  refreshing = true
  const sessionId = wantedSession()
  const before = JSON.stringify([overview, online, cause])
  try {
    overview = REPLAYED ? replayedOverview() : await call(`overview?${new URLSearchParams({ sessionId, limit: 120, history: pointsShown() })}`)
    online = true
    if (!isBar()) firstShown ??= overview.selected
    if (overview.demo === 'waiting' && !document.hidden) await call('demo', 'POST')
  } catch (error) {
    online = false
    cause = error.problem
  }
  setTimeout(() => {
    refreshing = false
    if (again) refresh()
  }, REFRESH_GAP_MS)
  // The panel polls, and an idle one should not keep the harness's page busy with drawing.
  if (embedded() !== 'panel' || JSON.stringify([overview, online, cause]) !== before) show()
}

const acting = (action) => async () => {
  failure = await action().then(() => undefined, (error) => error)
  show()
  refresh()
}

let stream

// A hidden tab closes its stream, because a browser allows only six connections to one host.
function listen() {
  stream?.close()
  if (document.hidden || embedded()) return
  stream = new EventSource('api/stream')
  stream.onmessage = stream.onopen = stream.onerror = refresh
}

$('language').onclick = () => choose('lang', chinese() ? 'en' : 'zh')
$('theme').onclick = () => choose('theme', isDark() ? 'light' : 'dark')
$('view').onclick = () => choose('view', isBar() ? 'full' : 'bar')
for (const button of $('ranges').children) button.onclick = () => choose('points', button.dataset.points)
$('switch').onclick = acting(async () => {
  await call('intervention', 'POST', { enabled: !overview.interventionsEnabled })
  if ($('settings').open) showChanges(await call('config/changes'))
})
$('demo').lastChild.onclick = acting(() => call('demo', 'POST'))
$('open-settings').onclick = acting(openSettings)
$('reset').onclick = () => {
  const sessionId = overview.selected
  $('question').textContent = say(embedded() ? 'resetThisQuestion' : 'resetQuestion', sessionId)
  $('confirm-reset').onclick = acting(() => call('reset', 'POST', { sessionId }))
  $('confirm').showModal()
}
$('push-example').textContent = `curl ${location.origin}/api/push \\\n  -d '{"sessionId": "demo", "text": "We need a test."}'`
prefersDark.onchange = window.onresize = show
window.onhashchange = () => {
  choices = new URLSearchParams(location.hash.slice(1))
  failure = undefined
  $('confirm').close()
  if (embedded() === 'settings') $('settings').open = false // It is filled again, in the new language.
  show()
  refresh()
}

show()
refresh()
if (!REPLAYED) {
  document.onvisibilitychange = listen
  listen()
  setInterval(() => document.hidden || refresh(), embedded() === 'panel' ? EMBEDDED_REFRESH_MS : IDLE_REFRESH_MS)
}
