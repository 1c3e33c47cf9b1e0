const sessionButtons = new Map()

// Buttons are reused, and do not move while in use, so that a refresh loses no focus or click.
function showSessions(sessions, selected, select) {
  const names = new Set(sessions.map(({ sessionId }) => sessionId))
  for (const [name, button] of sessionButtons) {
    if (!names.has(name) && sessionButtons.delete(name)) button.remove()
  }
  for (const { sessionId, band, ratio, blockCount: count, lastActivityAt } of sessions.toReversed()) {
    if (!sessionButtons.has(sessionId)) {
      sessionButtons.set(sessionId, Object.assign(html('button'), { title: sessionId, onclick: () => select(sessionId) }))
      $('sessions').prepend(sessionButtons.get(sessionId))
    }
    const button = sessionButtons.get(sessionId)
    button.setAttribute('aria-current', sessionId === selected)
    button.replaceChildren(
      html('span', 'row', html('bdi', '', sessionId), chip(band)),
      html('span', 'row quiet', html('span', '', blockCount(count)), twoPlaces(ratio)),
      html('span', 'quiet', lastActivityAt ? dateAndTime(lastActivityAt) : ''),
    )
  }
  const ordered = sessions.map(({ sessionId }) => sessionButtons.get(sessionId))
  const moved = ordered.some((button, index) => button !== $('sessions').children[index])
  if (moved && !$('sessions').matches(':hover, :focus-within')) $('sessions').append(...ordered)
  $('session-count').textContent = sessions.length
}

function showBar({ snapshot, bands }) {
  $('bar-band').replaceChildren(chip(snapshot?.latest?.band ?? 'unknown'))
  $('bar-ratio').textContent = twoPlaces(snapshot?.latest?.ratio)
  $('bar-session').textContent = snapshot?.sessionId ?? say('emptyTitle')
  drawBarCurve(snapshot?.history ?? [], bands)
}

function showMissing(title, text, cause) {
  Object.assign($('missing').querySelector('pre'), { textContent: cause ?? '', hidden: !cause })
  $('missing').querySelector('h2').textContent = title
  $('missing').querySelector('p').textContent = text
}

function showSession(overview, replayed) {
  const { snapshot, bands, thresholds } = overview
  const { latest, baseline } = snapshot
  const band = latest?.band ?? 'unknown'
  $('name').textContent = snapshot.sessionId
  $('phase').replaceChildren(chip(snapshot.phase, say('phaseIs', say(snapshot.phase))))
  const waiting = snapshot.interventions.findLast(({ status }) => status === 'sent')
  $('facts').textContent = [
    blockCount(snapshot.blockCount),
    snapshot.dropped && say('dropped', whole(snapshot.dropped)),
    !replayed && !embedded() && say(overview.demo ? 'simulated' : snapshot.source),
    waiting && say('waitsForRequest', waiting.level),
  ].filter(Boolean).join(' · ')
  const followed = snapshot.deliverable === false
  $('undeliverable').hidden = !followed
  $('reset').hidden = followed || Boolean(overview.demo)
  // With interventions off the phase never moves, and "healthy" would read as a verdict.
  const phased = overview.interventionsEnabled && !followed
  $('phase').hidden = !phased

  drawGauge(latest?.ratio, band, bands)
  // The number of blocks needed may have been lowered since the last block was scored.
  const needed = Math.max(thresholds.baseline_min_samples, baseline.samples + 1)
  const why = baseline.mean === null ? say('noBaseline', baseline.samples, needed) : say('noMarkers')
  $('verdict').replaceChildren(chip(band), band === 'unknown' ? why : say(`${band}Meaning`))
  drawCurve(snapshot, bands, { phased, complete: replayed || snapshot.history.length === snapshot.blockCount })
  $('ratio-meaning').textContent = say('ratioMeaning', overview.windowSize)
  $('legend').textContent = [say('blockMeaning'), say('legend', thresholds.baseline_min_samples), phased && say('phaseMeaning')].filter(Boolean).join(' ')
  showMarkers(snapshot.window)
  showScore(snapshot)
  showBands(snapshot)
  showLevels(overview)
  showSent(overview, replayed)
  if (!replayed) showEvents(overview.events)
}

function showMarkers(window) {
  const { positive, negative } = window?.markers ?? { positive: 0, negative: 0 }
  const terms = Object.entries(window?.features ?? {}).sort((one, other) => other[1] - one[1]).slice(0, 8)
  const shown = (term) => (['question_marks', 'bullet_list'].includes(term) ? say(term) : term.replace(/\(\?!.*\)$/, ''))
  $('markers').replaceChildren(
    html('div', 'pair',
      html('span', 'big spec', whole(positive)), html('span', 'quiet', say('positive')),
      html('span', 'big react', whole(negative)), html('span', 'quiet', say('negative'))),
    html('div', 'terms', ...terms.map(([term, count]) => html('span', '', `${shown(term)} `, html('b', '', whole(count))))),
  )
}

function showScore({ latest, baseline, history }) {
  const value = html('span', 'big', latest ? whole(latest.normalizedScore) : '–')
  $('score').replaceChildren(
    html('div', 'pair', value, html('span', 'quiet', latest ? say('ofHundred', say(latest.trend)) : '')),
    sparkline(history.slice(-120).map(({ normalizedScore }) => normalizedScore)),
    html('p', 'quiet', baseline.mean === null ? say('baselineMissing') : say('baseline', whole(baseline.mean), whole(baseline.std))),
  )
}

function showBands({ bandCounts, blockCount: total }) {
  $('bands').replaceChildren(...['spec', 'mixed', 'react', 'unknown'].map((band) => {
    const [count, share] = [bandCounts[band] ?? 0, html('i')]
    share.style.width = `${(100 * count) / (total || 1)}%`
    return html('div', `share ${band}`, say(band), html('div', '', share), html('b', '', whole(count)))
  }))
}

function showLevels({ snapshot: { levelCounts, cooldowns }, maxResets }) {
  const rows = ['L1', 'L2', 'L3'].map((level) => {
    const wait = cooldowns?.[level] ? say('wait', Math.ceil(cooldowns[level] / 1000)) : ''
    return html('div', 'row', chip('level', level), say(level), html('span', 'quiet', wait), html('b', '', whole(levelCounts[level] ?? 0)))
  })
  $('levels').replaceChildren(...rows, html('p', 'quiet', maxResets === null ? say('noCap') : say('cap', maxResets)))
}

function showSent({ snapshot: { interventions, alerts = [], deliverable }, interventionsEnabled }, replayed) {
  const all = [...interventions, ...alerts].sort((one, other) => one.sequence - other.sequence)
  const rows = (replayed ? all : all.reverse()).map(({ level, guard, sequence, reason, status }) => [
    level ? chip('level', `${level} ${say(level)}`) : chip('react', say('alert')),
    whole(sequence),
    say(reason ?? guard),
    level ? say(`status_${status}`) : '',
  ])
  const nothing = html('p', 'quiet', say(interventionsEnabled || deliverable === false ? 'nothingSent' : 'nothingSentOff'))
  $('sent').replaceChildren(rows.length ? table(['what', 'at', 'why', 'outcome'], rows) : nothing)
}

const EVENT_LINES = {
  session_start: () => say('started'),
  config_loaded: () => say('configured'),
  score_computed: (row) => say('scored', whole(row.sequence), say(row.band), twoPlaces(row.ratio)),
  intervention_triggered: (row) => say('triggered', row.level, say(row.reason)),
  intervention_executed: (row) => say('suppressed', row.level),
  ack_received: (row) => say('answered', row.level, say(row.status === 'executed' ? 'status_acked' : 'status_failed')),
  intervention_toggle: (row) => say('toggled', say(row.enabled ? 'on' : 'off')),
  guard_triggered: (row) => say('alerted', say(row.guard)),
}

function showEvents(events) {
  const time = (at) => (day(at) === day(Date.now()) ? clock(at) : dateAndTime(at))
  const rows = events.filter(({ type }) => type in EVENT_LINES).map((row) => [time(row.timestamp), EVENT_LINES[row.type](row)])
  $('events').replaceChildren(rows.length ? table(['time', 'event'], rows.reverse()) : html('p', 'quiet', say('nothingSent')))
}
