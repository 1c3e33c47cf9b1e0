const zonesOf = ({ spec_max, react_min }) =>
  [['spec', 0, spec_max], ['mixed', spec_max, react_min], ['react', react_min, 1]].filter(([, from, to]) => to > from)

function drawGauge(ratio, band, bands) {
  const at = (value, radius = 92) => [120 - radius * Math.cos(Math.PI * value), 122 - radius * Math.sin(Math.PI * value)]
  const text = ([x, y], words, more = {}) => svg('text', { x, y, 'text-anchor': 'middle', ...more }, words)
  const parts = zonesOf(bands).flatMap(([name, from, to]) => {
    const gap = Math.min(0.004, (to - from) / 4)
    const d = `M${at(from + gap)}A92 92 0 0 1 ${at(to - gap)}`
    const arc = svg('path', { class: `arc ${name} ${name === band ? 'current' : ''}`, d })
    return from ? [arc, text(at(from, 111), String(from), { dy: 4 })] : [arc]
  })
  parts.push(text([28, 146], '0'), text([212, 146], '1'), text([120, 118], twoPlaces(ratio), { class: 'value' }))
  if (ratio != null) parts.push(svg('circle', { class: 'needle', cx: at(ratio)[0], cy: at(ratio)[1], r: 9 }))
  $('gauge').replaceChildren(...parts)
  $('gauge').setAttribute('aria-label', `${say('ratio')} ${twoPlaces(ratio)}, ${say(band)}`)
}

// Points stand at equal distances: sequence numbers may leap, and a session may pause for hours.
const spread = (count, left, right) => (index) => left + ((right - left) * index) / Math.max(1, count - 1)

function zoneShapes(bands, left, right, y) {
  return zonesOf(bands).map(([name, from, to]) =>
    svg('rect', { class: `zone ${name}`, x: left, width: right - left, y: y(to), height: y(from) - y(to) }))
}

// Broken where there is no ratio, and dotted where there is no band.
function ratioLines(history, x, y) {
  const paths = { line: '', 'line early': '' }
  let drawing
  history.forEach(({ ratio, band }, index) => {
    const kind = ratio === null ? undefined : band === 'unknown' ? 'line early' : 'line'
    const point = (at) => `${x(at).toFixed(1)},${y(history[at].ratio).toFixed(1)}`
    if (kind && kind !== drawing) paths[kind] += `M${point(drawing ? index - 1 : index)}`
    if (kind) paths[kind] += `L${point(index)}`
    drawing = kind
  })
  return Object.entries(paths).map(([kind, d]) => svg('path', { class: kind, d }))
}

function lastDot(history, x, y, r) {
  const { ratio = null, band } = history.at(-1) ?? {}
  return ratio === null ? [] : [svg('circle', { class: `dot ${band}`, cx: x(history.length - 1), cy: y(ratio), r })]
}

function drawBarCurve(history, bands) {
  const { width, height } = $('bar-curve').getBoundingClientRect()
  const x = spread(history.length, 0, width)
  const y = (ratio) => height * (1 - ratio)
  $('bar-curve').replaceChildren(...zoneShapes(bands, 0, width, y), ...ratioLines(history, x, y), ...lastDot(history, x, y, 4))
}

function sparkline(values) {
  const x = spread(values.length, 0, 200)
  const points = values.map((value, index) => `${x(index).toFixed(1)},${(100 - value).toFixed(1)}`).join(' ')
  const line = svg('polyline', { class: 'line', points, 'vector-effect': 'non-scaling-stroke' })
  return svg('svg', { viewBox: '0 0 200 100', preserveAspectRatio: 'none', 'aria-hidden': true }, line)
}

// Interventions and alerts, each with the index of the point that it stands at.
function marksOf({ history, interventions, alerts = [] }, complete) {
  return [...alerts, ...interventions]
    .filter(({ sequence }) => history.length && (complete || sequence >= history[0].sequence))
    .map((mark) => ({ ...mark, index: Math.max(0, history.findLastIndex((point) => point.sequence <= mark.sequence)) }))
    .sort((one, other) => one.index - other.index)
}

function flags(marks, x, top, bottom) {
  let free = -Infinity
  return marks.flatMap(({ index, level }) => {
    const tone = level ? 'level' : 'react'
    const stem = svg('line', { class: `stem ${tone}`, x1: x(index), x2: x(index), y1: top - 6, y2: bottom })
    // A flag steps aside for its neighbour; in a crowd, only the stem is left.
    const centre = Math.max(x(index), free)
    if (centre - x(index) > 26) return [stem]
    free = centre + 26
    const shape = svg('rect', { class: 'solid', x: centre - 12, y: top - 22, width: 24, height: 16, rx: 5 })
    const label = svg('text', { class: 'flag', x: centre, y: top - 10, 'text-anchor': 'middle' }, level ?? '!')
    return [stem, svg('g', { class: `mark ${tone}` }, shape, label)]
  })
}

function phaseStrip(history, x, y) {
  const starts = history.flatMap(({ phase }, index) => (phase === history[index - 1]?.phase ? [] : [index]))
  return starts.map((start, run) => {
    const { phase } = history[start]
    const width = Math.max(2, x(starts[run + 1] ?? history.length - 1) - x(start))
    return svg('rect', { class: `solid ${phase}`, x: x(start), y, width, height: 6 }, svg('title', {}, say(phase)))
  })
}

// Round block numbers, at most `room` of them, each at the first point that reaches it.
function ticks(history, room) {
  const rough = Math.max(1, (history.at(-1)?.sequence - history[0]?.sequence) / room || 1)
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough)
  return history.flatMap(({ sequence }, index) => {
    const round = sequence - (sequence % step)
    return round > (history[index - 1]?.sequence ?? sequence - 1) ? [[index, round]] : []
  })
}

let pointer // Where the pointer or the arrow keys have put the cursor, in pixels from the left.

function drawCurve(snapshot, bands, { phased, complete }) {
  const { history } = snapshot
  const curve = $('curve')
  const { width, height } = curve.getBoundingClientRect()
  const [left, right, top, bottom] = [30, width - 48, 26, height - (phased ? 36 : 22)]
  const x = spread(history.length, left, right)
  const y = (ratio) => bottom - (bottom - top) * ratio
  const marks = marksOf(snapshot, complete)
  const parts = zoneShapes(bands, left, right, y)
  for (const [name, from, to] of zonesOf(bands)) {
    if (from) parts.push(svg('line', { class: `edge ${name}`, x1: left, x2: right, y1: y(from), y2: y(from) }))
    parts.push(svg('text', { class: `name ${name}`, x: right + 10, y: y((from + to) / 2) + 4 }, say(name)))
  }
  for (const value of new Set([0, bands.spec_max, bands.react_min, 1])) {
    parts.push(svg('text', { x: left - 7, y: y(value) + 4, 'text-anchor': 'end' }, String(value)))
  }
  for (const [index, sequence] of ticks(history, (right - left) / 64)) {
    parts.push(svg('text', { x: x(index), y: height - 6, 'text-anchor': 'middle' }, whole(sequence)))
  }
  if (phased) parts.push(svg('text', { x: right + 10, y: bottom + 14 }, say('phase')), ...phaseStrip(history, x, bottom + 7))
  const cursor = svg('g', {})
  curve.replaceChildren(...parts, ...flags(marks, x, top, bottom), ...ratioLines(history, x, y), ...lastDot(history, x, y, 5.5), cursor)

  const nearest = () => Math.min(history.length - 1, Math.max(0, Math.round((pointer - left) / (x(1) - left))))
  function point(at) {
    pointer = at
    cursor.replaceChildren()
    $('tip').hidden = at === undefined || !history.length
    if ($('tip').hidden) return
    const index = nearest()
    cursor.append(svg('line', { class: 'cursor', x1: x(index), x2: x(index), y1: top, y2: bottom }))
    showTip(history[index], marks.filter((mark) => mark.index === index), x(index), width, phased)
  }
  curve.onpointermove = (event) => point(event.clientX - curve.getBoundingClientRect().left)
  curve.onpointerleave = curve.onblur = () => point(undefined)
  curve.onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key]
    if (step) point(pointer === undefined ? right : x(nearest() + step))
  }
  point(pointer)
}

function showTip({ sequence, band, ratio, normalizedScore, phase }, marks, x, width, phased) {
  const tip = $('tip')
  tip.replaceChildren(
    html('div', 'row', html('b', '', say('block', whole(sequence))), chip(band, `${say(band)} ${twoPlaces(ratio)}`)),
    html('div', 'quiet', say('scoreIs', whole(normalizedScore)), phased ? ` · ${say('phaseIs', say(phase))}` : ''),
    ...marks.map(({ level, guard }) => html('div', '', level ? `${level} ${say(level)}` : say(guard))),
  )
  tip.style.left = `${Math.max(0, x > width / 2 ? x - tip.offsetWidth - 12 : x + 12)}px`
}
