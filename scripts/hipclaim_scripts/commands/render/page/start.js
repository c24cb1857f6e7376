byId("title").textContent = data.title;
document.title += `: ${data.title}`;
window.onpopstate = draw;
draw();
